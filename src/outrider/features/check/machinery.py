"""The files, and the parts of files, that decide what a check runs."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath

from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import program, runner

_PYTHON = {"pytest", "unittest", "django", "tox", "nox", "nose", "hatch"}
_NODE = {"npm", "bun", "deno", "node", "jest", "vitest", "mocha", "ava", "playwright", "cypress"}
_MAKEFILE = re.compile(r"(?:GNU)?[mM]akefile|\.?[jJ]ustfile|.*\.mk")
_MAX_MANIFEST_BYTES = 1 << 20

# File name, the runners that read it, and the lines that count (all of them if empty).
_SETTINGS: list[tuple[str, set[str], str]] = [
    (r"\.?pytest\.(?:ini|toml)|noxfile\.py|tox\.toml|\.coveragerc", _PYTHON, ""),
    (r"(?:jest|vitest|playwright|cypress|ava)\.(?:config|setup|workspace)\.\w+", _NODE, ""),
    (r"\.(?:mocharc|nycrc|c8rc)(?:\.\w+)?|karma\.conf\.\w+", _NODE, ""),
    (r"vite\.config\.\w+|bunfig\.toml|deno\.jsonc?", _NODE, r"(?i)test|[ie][nx]clude"),
    (r"\.npmrc", _NODE, r"script-shell|node-options"),
    (r"Cargo\.toml", {"cargo"}, r"^(?:auto|doc)?tests?\b|^harness|^default-members|^exclude"),
    (r"nextest\.toml", {"cargo"}, ""),
    (r"pom\.xml", {"maven"}, r"(?i)<(?:skip|exclude|include|groups|testFailure|maven\.test)"),
    (
        r"build\.gradle(?:\.kts)?",
        {"gradle"},
        r"(?i)ignoreFailures|enabled|onlyIf|clude\w*[ (]+.*\*",
    ),
    (r"\.rspec|Rakefile", {"rspec", "rake"}, ""),
    (r"phpunit\.xml(?:\.dist)?", {"phpunit"}, ""),
    (r"CMakeLists\.txt", {"ctest"}, r"DISABLED|WILL_FAIL|enable_testing"),
    (r"Taskfile\.ya?ml", {"make"}, ""),
]


@dataclass(frozen=True)
class Machinery:
    """What a check calls, followed through package.json's scripts and the Makefile."""

    runners: frozenset[str]  # empty if the check may call any
    programs: frozenset[str]  # as written, such as `./ci.sh` or `pytest`
    words: frozenset[str]

    def uses(self, runners: set[str]) -> bool:
        return not self.runners or bool(self.runners & runners)

    def is_script(self, path: PurePath) -> bool:
        """By the end of the path, since the check may run in a folder below the workspace."""
        scripts = (PurePath(name) for name in self.programs if "/" in name or "." in name)
        return any(
            path.parts[-len(parts) :] == parts or parts[-len(path.parts) :] == path.parts
            for script in scripts
            if (parts := tuple(part for part in script.parts if part != ".."))
        )

    def shadows(self, path: PurePath) -> bool:
        """Whether a new file here would be loaded in place of the runner, or ahead of it."""
        package = path.name in ("__init__.py", "__main__.py")
        module = path.parent if package else path.with_suffix("")
        if path.suffix == ".py" and self.uses(_PYTHON):
            taken = {"pytest", "_pytest", "unittest", "sitecustomize", "usercustomize"}
            return module.name in taken | self.programs and len(module.parts) <= 2
        return path.name in self.programs and path.parent.name in ("", "bin", ".bin")

    def settings(self, path: PurePath, content: bytes | None) -> object:
        """What the check reads in this file, to compare; None if it reads no file of this name."""
        text = (content or b"").decode("utf-8-sig", errors="replace")
        try:
            return self._settings(path, text)
        except (ValueError, configparser.Error, RecursionError):
            return text

    def _settings(self, path: PurePath, text: str) -> object:
        name = path.name
        if path.parts[-2:] == (".outrider", "config.toml"):
            return tomllib.loads(text)
        if path.parts[-2:] == (".cargo", "config.toml") and self.uses({"cargo"}):
            return [line for line in lines(text) if re.match(r"runner|t(?:est)? ?=", line)]
        if name == "package.json" and self.uses(_NODE):
            package = _table(json.loads(text or "{}"))
            own = {key: package[key] for key in _NODE - {"npm", "node"} if key in package}
            return own | _scripts(package, self.words)
        if _MAKEFILE.fullmatch(name) and self.uses({"make"}):
            return _recipes(text, self.words)
        tools = {"pytest", "tox", "testenv", "coverage"} if self.uses(_PYTHON) else set()
        if name == "pyproject.toml":
            table = _table(tomllib.loads(text).get("tool"))
            read = tools | self.programs | ({"hatch", "poe"} & self.words)
            return {tool: table[tool] for tool in read if tool in table}
        if name in ("setup.cfg", "tox.ini"):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            return {
                section: {
                    key: value.split() for key, value in parser[section].items() if key != "deps"
                }
                for section in parser.sections()
                if (tools | self.programs) & set(section.split(":"))
            }
        if name == "conftest.py" and tools:
            hooks = r"(?:async )?(?:def )?(?:pytest_(?!addoption)|collect_ignore)"
            exits = r"\b(?:skip|xfail|importorskip|_?exit)\(|autouse"
            blocks = re.split(r"\n(?=[^\s)\]}#])", text)
            return [lines(b) for b in blocks if re.match(hooks, b) or re.search(exits, b)]
        for pattern, runners, wanted in _SETTINGS:
            if re.fullmatch(pattern, name) and self.uses(runners):
                return [line for line in lines(text) if re.search(wanted, line)]
        return None


def machinery(workspace: Path, check: str) -> Machinery:
    return _machinery(check, _read(workspace / "package.json"), _read(workspace / "Makefile"))


@lru_cache(maxsize=8)
def _machinery(check: str, package: str, makefile: str) -> Machinery:
    runners: set[str] = set()
    programs: set[str] = set()
    words: set[str] = set()
    pending, seen, opaque = [check], {check}, False
    while pending:
        for call in calls(pending.pop(), Path("/")):
            called = program(call.words) or call.words
            if called[0] in ("node", "tsx", "source", ".") and "--test" not in called:
                programs.update([word for word in called[1:] if word[:1] != "-"][:1])
            programs.add(called[0])
            words.update(call.words)
            tests = runner(call.words)
            runners.update([tests.name] if tests else [])
            opaque |= not tests or tests.name in ("make", "script")
            inner: list[str] = []
            if called[0] in ("npm", "pnpm", "yarn", "bun"):
                words.update(["test"] if "t" in called else [])
                try:
                    inner = list(_scripts(_table(json.loads(package)), words).values())
                except (ValueError, RecursionError):
                    continue
            elif called[0] == "make":
                inner = [line.lstrip("@-") for line in _recipes(makefile, words) if ":" not in line]
            pending += [line for line in inner if line not in seen]
            seen.update(inner)
    return Machinery(frozenset(() if opaque else runners), frozenset(programs), frozenset(words))


def lines(text: str) -> list[str]:
    """Without blank lines, comment lines, indentation and the choice of quotes."""
    tidy = (" ".join(line.replace("'", '"').split()) for line in text.splitlines())
    return [line for line in tidy if line and not line.startswith(("#", "//"))]


def _scripts(package: Mapping[str, object], words: Iterable[str]) -> dict[str, str]:
    scripts = _table(package.get("scripts"))
    found: dict[str, str] = {}
    pending = list(words)
    while pending:
        word = pending.pop()
        for name in (word, f"pre{word}", f"post{word}"):
            if name in scripts and name not in found:
                found[name] = str(scripts[name])
                pending += re.findall(r"[\w:.-]+", found[name])
    return found


def _recipes(text: str, words: Iterable[str]) -> list[str]:
    """The rules for these targets, with the rules and variables that they mention."""
    blocks: dict[str, list[str]] = {}
    for block in re.split(r"\n(?=[^\s#])", text.replace("\r\n", "\n").replace("\\\n", " ")):
        head = re.match(r"(?:export |override )?([^:=\n#]+?)\s*[?+!]?[:=]", block)
        for name in head[1].split() if head else []:
            blocks.setdefault(name, []).extend(lines(block))
    found: dict[str, list[str]] = {}
    pending = [*words, "SHELL", "MAKEFLAGS", ".IGNORE", ".SHELLFLAGS", ".ONESHELL"]
    while pending:
        name = pending.pop()
        if name in blocks and name not in found:
            found[name] = blocks[name]
            pending += re.findall(r"[\w./-]+", " ".join(blocks[name]))
    return [line for name in sorted(found) for line in found[name]]


def _table(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}


def _read(file: Path) -> str:
    try:
        if file.is_file() and file.stat().st_size <= _MAX_MANIFEST_BYTES:
            return file.read_text("utf-8-sig", errors="replace")
    except OSError:
        pass
    return ""
