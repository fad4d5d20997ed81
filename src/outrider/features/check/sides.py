"""Parts a change into its two sides: the code, and the tests with their machinery."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from outrider.features.check.discovery import CODE, sources, text_of
from outrider.features.check.inline import mixed
from outrider.features.check.reach import follow
from outrider.features.check.runs import unit

Files = Mapping[str, bytes | None]  # None for a file that is absent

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
_DATA = re.compile(r".*\.(?:jsonl?|csv|tsv|ya?ml|txt|xml|html|in|out|ans|expected|approved)")


@dataclass
class Sides:
    original_tests: dict[str, bytes | None] = field(default_factory=dict)  # with the new code
    old_code: dict[str, bytes | None] = field(default_factory=dict)  # with the new tests
    may_drop_tests: bool = False  # in a way that only a run on the old files can show


def part(root: Path, old: Files, new: Files, command: str, tests: Collection[str] | None) -> Sides:
    """Each side lists what to put back. `tests` is None if the command reported none."""
    sides, units, reach = Sides(), set(map(unit, tests or ())), follow(root, old, command)
    # To a linter or a build, test files are code like any other.
    runs_tests = tests is not None or reach.may_test
    for name, before in old.items():
        path, after = PurePosixPath(name), new[name]
        examples = b">>> " in (before or b"") + (after or b"")
        started = path.name in reach.programs and before is not None
        tasks = _TASKS.fullmatch(path.name) and reach.programs & {"make", "just", "task", "rake"}
        if started or tasks or (runs_tests and _is_for_tests(root, path, before, examples, units)):
            sides.original_tests[name] = before
        elif before is None or after is None:
            sides.old_code[name] = before
            sides.may_drop_tests |= after is None and (examples or b"#[test]" in (before or b""))
        else:
            sides.may_drop_tests |= bool(_MANIFESTS.fullmatch(path.name))
            mixes = runs_tests or path.name == "package.json"
            if mixes and (with_old_tests := mixed(path, code=after, tests=before)) != after:
                sides.original_tests[name] = with_old_tests
            if (with_old_code := mixed(path, code=before, tests=after)) != after:
                sides.old_code[name] = with_old_code
    return sides


def _is_for_tests(
    root: Path, path: PurePosixPath, before: bytes | None, examples: bool, units: Collection[str]
) -> bool:
    name = str(path)
    return bool(
        any(map(_FOLDERS.fullmatch, path.parts[:-1]))
        or name.startswith("testing/")  # further down, it is more often a part of the product
        or _NAMES.fullmatch(path.name)
        or _RUNNER_PACKAGES.fullmatch(name)
        or (name in units and not (examples and path.suffix == ".py"))
        or (examples and path.suffix in (".md", ".rst", ".txt"))
        or (before is not None and _DATA.fullmatch(name) and _is_fixture(root, path, units))
    )


def _is_fixture(root: Path, path: PurePosixPath, units: Collection[str]) -> bool:
    """Data that the tests name, or whose folder they name, and the code does not."""
    folder = rf"""|["'/]{re.escape(path.parent.name)}["'/]""" if path.parent.name else ""
    named = re.compile(re.escape(path.name) + folder).search
    if not any(named(text_of(root / n)) for n in (*units, "conftest.py", "tests/conftest.py")):
        return False
    code = (f for f in sources(root) if CODE.fullmatch(f.name) and not _NAMES.fullmatch(f.name))
    return not any(named(text_of(f)) for f in code if str(f.relative_to(root)) not in units)
