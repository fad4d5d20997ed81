"""What a command starts, followed through shell scripts, Makefiles and package.json."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from outrider.features.check.discovery import table_of, text_of
from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import program, runner

_MOST_LINES = 200


@dataclass
class Reach:
    programs: set[str] = field(default_factory=set)  # file names
    may_test: bool = False  # a test runner is among them, or a program of the project's own
    goes_on: bool = False  # after a test runner, but only if that exits 0


def follow(root: Path, old: Mapping[str, bytes | None], command: str) -> Reach:
    """In the files as they were before."""

    def read(file: Path) -> str:
        before = old.get(str(file.relative_to(root))) if file.is_relative_to(root) else None
        return text_of(file) if before is None else before.decode("utf-8-sig", errors="replace")

    reach, lines = Reach(), [(command, root)]
    for line, folder in lines:  # which grows
        found = calls(line, folder)
        reach.goes_on |= "&&" in line and any(runner(call.words) for call in found[:-1])
        for call in found:
            words, cwd = program(call.words) or call.words, call.cwd or folder
            inner = list(_tasks(words, cwd, read))
            for word in _started(words):
                name = PurePosixPath(word).name
                reach.programs |= {name, f"{name}.py"} if "-m" in call.words else {name}
                own = ("." in word or "/" in word) and not re.search(r"^/|\bbin/\w+$", word)
                script = read(cwd / word) if own or word.startswith(("bin/", "./bin/")) else ""
                if word.endswith(".sh") or re.match(r"#!.*sh\b", script):
                    inner.append(script)
                else:
                    reach.may_test |= bool(script)
            reach.may_test |= bool(runner(call.words))
            lines += [(text, cwd) for text in inner if (text, cwd) not in lines]
            del lines[_MOST_LINES:]
    return reach


def _started(words: Sequence[str]) -> list[str]:
    loads = words[0] in ("node", "tsx", "source", ".") and "--test" not in words
    return [words[0], *[word for word in words[1:] if loads and not word.startswith("-")][:1]]


def _tasks(words: Sequence[str], cwd: Path, read: Callable[[Path], str]) -> Iterator[str]:
    if words[0] in ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"):
        scripts = table_of(read(cwd / "package.json")).get("scripts")
        names = ["test" if word == "t" else word for word in words[1:]]
        for name in (f"{when}{name}" for name in names for when in ("pre", "", "post")):
            if isinstance(scripts, dict) and name in scripts:
                yield str(scripts[name])
    elif words[0] == "make":
        rules = re.findall(r"(?m)^([\w.-]+) *:(?!=)(.*)\n((?:\t.*\n?)*)", read(cwd / "Makefile"))
        targets = [word for word in words[1:] if not word.startswith("-")]
        for target, needs, recipe in rules if targets else rules[:2]:
            if target in targets or not targets:
                yield re.sub(r"(?m)^\t[@-]*", "", recipe)
                yield from [f"make {needs}"] if needs.strip() else []
