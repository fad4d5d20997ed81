"""Parts a change into its two sides: the code, and the tests with their machinery."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from outrider.features.check.discovery import sources, text_of
from outrider.features.check.inline import mixed
from outrider.features.check.runs import unit
from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import program

Files = Mapping[str, bytes | None]  # None for a file that is absent

CODE = re.compile(
    r".*\.(?:py|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|scala|cs|rb|php|swift|exs?|c|cc|cpp|cxx"
    r"|h|hpp|sh|lua|dart|zig|hs)"
)
TEST_FILE = re.compile(
    r"(?:.*/)?(?:test_[^/]*\.py|[^/]*_test\.py|[^/]*\.(?:test|spec)\.[cm]?[jt]sx?)"
)
_FOLDERS = re.compile(
    r"(?i)_*(?:(?:unit|integration|e2e)[_-]?)?(?:tests?|specs?|fixtures?|mocks|(?:tap-)?snapshots"
    r"|test[_-]?(?:data|utils|helpers|support)|goldens?)_*"
)
_NAMES = re.compile(
    r"tests?(?:[_.-].*)?|.*[._-](?:tests?|spec)\.\w+|.*Tests?\.(?:java|kt|cs|php|swift)"
    r"|(?:expected|fixtures?)(?:[_.-].*)?|.*\.(?:snap|golden|ambr|bats)|setupTests\.\w+"
    # What a runner reads, or what Python would load in its place.
    r"|conftest\.py|\.?pytest\.(?:ini|toml)|noxfile\.py|tox\.(?:ini|toml)|\.coveragerc"
    r"|(?:_?pytest|unittest|doctest|sitecustomize|usercustomize)\.py"
    r"|(?:jest|vitest|vite|playwright|cypress|ava)\.(?:config|setup|workspace)\.\w+"
    r"|\.(?:mocharc|nycrc|c8rc|taprc)(?:\.\w+)?|karma\.conf\.\w+|\.npmrc|bunfig\.toml"
    r"|nextest\.toml|\.rspec|phpunit\.xml(?:\.dist)?|run[_-]?tests?(?:\.\w+)?"
)
_RUNNER_PACKAGES = re.compile(
    r"(?:_?pytest|unittest|sitecustomize)/.*|(?:.*/)?\.cargo/config(?:\.toml)?"
)
_TASKS = re.compile(r"(?:GNU)?[mM]akefile|.*\.mk|\.?[jJ]ustfile|Taskfile\.ya?ml|Rakefile")
# These choose tests, but the new code may need them as they are now.
_MANIFESTS = re.compile(
    r"Cargo\.toml|pom\.xml|(?:build|settings)\.gradle(?:\.kts)?|CMakeLists\.txt"
)
_DATA = re.compile(r".*\.(?:jsonl?|csv|tsv|ya?ml|txt|xml|html|out)")


@dataclass
class Sides:
    original_tests: dict[str, bytes | None] = field(default_factory=dict)  # with the new code
    old_code: dict[str, bytes | None] = field(default_factory=dict)  # with the new tests
    may_drop_tests: bool = False  # in a way that only a run on the old files can show


def part(root: Path, old: Files, new: Files, command: str, tests: Collection[str]) -> Sides:
    """Each side lists what to put back, of the files as they are now."""
    sides, units, named = Sides(), set(map(unit, tests)), _programs(root, old, command)
    for name, before in old.items():
        path, after = PurePosixPath(name), new[name]
        examples = b">>> " in (before or b"") + (after or b"")
        if (
            any(map(_FOLDERS.fullmatch, path.parts[:-1]))
            or _NAMES.fullmatch(path.name)
            or _RUNNER_PACKAGES.fullmatch(name)
            or (_TASKS.fullmatch(path.name) and named & {"make", "just", "task", "rake"})
            or (before is not None and path.name in named)
            or (name in units and not (examples and path.suffix == ".py"))
            or (examples and path.suffix in (".md", ".rst", ".txt"))
            or (before is not None and _DATA.fullmatch(name) and _is_fixture(root, path, units))
        ):
            sides.original_tests[name] = before
            continue
        sides.may_drop_tests |= bool(_MANIFESTS.fullmatch(path.name))
        if before is None or after is None:
            sides.old_code[name] = before
            sides.may_drop_tests |= after is None and (examples or b"#[test]" in (before or b""))
            continue
        if (with_old_tests := mixed(path, code=after, tests=before)) != after:
            sides.original_tests[name] = with_old_tests
        if (with_old_code := mixed(path, code=before, tests=after)) != after:
            sides.old_code[name] = with_old_code
    return sides


def _programs(root: Path, old: Files, command: str) -> set[str]:
    """The names of what the command starts, through scripts, Makefiles and package.json."""
    named: set[str] = set()
    pending = [command]
    while pending and len(named) < 500:
        for call in calls(pending.pop(), root):
            words = program(call.words) or call.words
            started = [words[0]]
            if words[0] in ("node", "tsx", "source", ".") and "--test" not in words:
                started += [word for word in words[1:] if not word.startswith("-")][:1]
            for word in started:
                if (name := PurePosixPath(word).name) not in named:
                    named |= {name, f"{name}.py"} if "-m" in call.words else {name}
                    pending += _lines_of(root, old, call.cwd or root, word)
    return named


def _lines_of(root: Path, old: Files, cwd: Path, word: str) -> list[str]:
    def read(file: Path) -> str:
        before = old.get(str(file.relative_to(root))) if file.is_relative_to(root) else None
        return before.decode(errors="replace") if before else text_of(file)

    if word in ("npm", "pnpm", "yarn", "bun"):
        return re.findall(
            r'"(?:pre|post)?test[\w:.-]*"\s*:\s*"((?:\\.|[^"])*)"', read(cwd / "package.json")
        )
    if word == "make":
        rules = re.findall(
            r"(?m)^(?:test|check)[\w-]*\s*:.*\n((?:\t.*\n?)*)", read(cwd / "Makefile")
        )
        return [re.sub(r"(?m)^\t[@-]*", "", rule) for rule in rules]
    script = read(cwd / word) if "." in word or "/" in word else ""
    return [script] if word.endswith(".sh") or re.match(r"#!.*sh\b", script) else []


def _is_fixture(root: Path, path: PurePosixPath, units: Collection[str]) -> bool:
    """Data that the tests name, and the code does not."""
    if not any(path.name in text_of(root / name) for name in units):
        return False
    code = (f for f in sources(root) if CODE.fullmatch(f.name) and not _NAMES.fullmatch(f.name))
    return not any(path.name in text_of(f) for f in code if str(f.relative_to(root)) not in units)
