"""Matching paths against patterns that are written as in .gitignore."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice, product
from pathlib import Path

from outrider.base.paths import git_root
from outrider.features.safety.command_patterns import ParsedCommand
from outrider.workspace.sandbox.policy import Unreadable, real

_CHANGE_ALL = {"rm", "rmdir", "unlink", "mv", "tee", "touch", "truncate", "chmod", "shred"}
_CHANGE_LAST = {"cp", "ln", "install", "rsync"}
_READ_NOTHING = {"echo", "printf", "ls", "test", "[", "stat", "mkdir", "touch", "rm", "cd"}
_MAX_PATHS = 2000
# Rules close these to save tokens, or by chance as `*.pem` does. Programs cannot do without them.
_RUNS_ON = (
    r".*/(?:node_modules|site-packages|\.venv|\.git)/"
    r"|.*/[^/]*(?:\.lockb?|-lock\.json|-lock\.yaml|go\.sum)/?$"
)


def covers(pattern: str, path: Path, root: Path) -> bool:
    """By the name that was given, or by where it really leads."""
    matches = _matcher(pattern, root)
    return bool(matches(os.path.normpath(path)) or matches(str(real(path))))


@lru_cache(maxsize=1024)
def _matcher(pattern: str, root: Path) -> Callable[[str], object]:
    return re.compile(_expression(pattern, root)).match


@lru_cache(maxsize=1024)
def unreadable(pattern: str, unless: tuple[str, ...], root: Path) -> Unreadable:
    """A rule that denies reading, for the sandbox."""
    spared = "|".join([_RUNS_ON, *(_expression(other, root) for other in unless)])
    bases, rest = _parts(pattern, root)
    plain = not unless and not re.search(r"[*?\[{\\]", rest)
    places = tuple(base / rest for base in bases if plain and not re.match(_RUNS_ON, f"/{rest}/"))
    lines = [f"{name} -diff" for name in _for_git(pattern, root)]
    lines += [f"{name} !diff" for other in unless for name in _for_git(other, root)]
    return Unreadable(f"(?!{spared})(?:{_expression(pattern, root)})", places, "\n".join(lines))


def _for_git(pattern: str, root: Path) -> Iterator[str]:
    """Quoted, without braces, and from the top of the repository."""
    from bracex import expand

    top, (bases, rest) = git_root(root) or root, _parts(pattern, root)
    start = glob.escape(str(top)).rstrip("/")
    for base, name in product(bases, expand(rest, keep_escapes=True, limit=0)):
        whole = f"{glob.escape(str(base)).rstrip('/')}/{name}"
        if whole.startswith(f"{start}/"):
            inside = whole.removeprefix(start)
        elif name.startswith("**/") and top.is_relative_to(base):
            inside = name
        else:
            continue
        yield from (json.dumps(inside + below, ensure_ascii=False) for below in ("", "/**"))


def _expression(pattern: str, root: Path) -> str:
    from wcmatch import glob as globs

    bases, rest = _parts(pattern, root)
    starts = {globs.escape(str(p)).rstrip("/") for base in bases for p in (base, real(base))}
    whole = [f"{start}/{rest}{below}" for start in sorted(starts) for below in ("", "/**")]
    flags = globs.GLOBSTAR | globs.DOTGLOB | globs.BRACE
    return "|".join(globs.translate(whole, flags=flags, limit=0)[0])


def _parts(pattern: str, root: Path) -> tuple[list[Path], str]:
    """The folders that it may start from, and the pattern from there."""
    pattern = pattern.strip()
    if pattern.startswith("//"):
        bases, rest = [Path("/")], pattern
    elif pattern.startswith("~/"):
        bases, rest = [Path.home()], pattern[1:]
    elif "/" in pattern.rstrip("/"):  # `/etc/x` may be meant from either root
        bases, rest = [root, *[Path("/")] * pattern.startswith("/")], pattern.removeprefix("./")
    else:
        bases, rest = [root], f"**/{pattern}"
    return bases, rest.strip("/").removesuffix("/**")


def named_by(command: ParsedCommand, cwd: Path) -> tuple[list[Path], list[Path]]:
    """The paths among its arguments that it may read, and those that it is known to change."""
    folder = command.call.cwd or cwd
    read: list[Path] = []
    changed: list[Path] = []
    for name, *words in command.forms:
        operands = [w.rpartition("=")[2] if w[:1] == "-" else w for w in words]
        operands = [word for word in operands if word and word[0] != "-" and len(word) < 1000]
        in_place = name in ("sed", "perl") and any(w.startswith(("-i", "-pi")) for w in words)
        if name not in _READ_NOTHING:
            read += [path for path in _paths(operands, folder) if os.path.lexists(path)]
        if name == "git" and {"show", "cat-file"}.intersection(words):
            for inner in (word.rpartition(":")[2] for word in operands if ":" in word):
                here = inner.startswith(("./", "../"))  # HEAD:a starts at the top, HEAD:./a here
                read.append((folder if here else git_root(folder) or folder) / inner)
        if name in _CHANGE_ALL or (name == "git" and words[:1] in (["rm"], ["mv"])):
            changed += _paths(operands, folder)
        elif in_place:
            changed += [path for path in _paths(operands, folder) if os.path.lexists(path)]
        elif name in _CHANGE_LAST:
            changed += _paths(operands[-1:], folder)
    return read, changed


def _paths(words: list[str], folder: Path) -> Iterator[Path]:
    for word in words:
        word = os.path.expanduser(word.replace("$HOME", "~").replace("\0", ""))  # noqa: PTH111
        found = list(islice(glob.iglob(word, root_dir=folder), _MAX_PATHS))  # noqa: PTH207
        yield from (folder / name for name in found or [word])
