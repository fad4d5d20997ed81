"""Find text and files with the ripgrep that ships with dsh."""

import asyncio
import contextlib
import os
import re
import signal
from bisect import insort
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from outrider.base.errors import ToolError
from outrider.base.ripgrep import program
from outrider.workspace.reading.lookalikes import as_on_disk, usual
from outrider.workspace.reading.misses import nothing
from outrider.workspace.sandbox.private import is_private, private_files, require_public

MAX_FILES, MAX_MATCHES, MAX_COLUMNS, MAX_CHARS = 40, 100, 200, 10_000
MAX_PATHS = 150
MAX_AROUND = 100  # lines on either side of a match
MAX_SECONDS = 120
_LEAD = 60  # characters that are shown before a match in a long line
_MARGIN = 2_000  # bytes read on either side of it, so that a secret there is recognised whole
_COMMON = ("--no-config", "--hidden", "--no-require-git", "--no-messages", "--null", "-g", "!.git")
_T = TypeVar("_T", str, tuple[str, int])


async def grep(
    pattern: str,
    path: Path,
    cwd: Path,
    include: str | None,
    *,
    flags: Sequence[str] = (),  # ripgrep's
    around: tuple[int, int] = (0, 0),  # lines before and after each match
    names_only: bool = False,
    closed: Callable[[Path], bool] = lambda _: False,  # files to leave out
    hide: Callable[[str], str] = str,  # applied to a line before it is cut
) -> str:
    """Counts every match, then fetches only those shown: totals are exact and memory is small."""
    if not pattern:
        raise ToolError("pattern is empty. Give a regular expression; glob lists files.")
    path = cwd / path
    if not (path.is_dir() or path.is_file()):
        raise ToolError(f"{path} is not a file or folder. Find it with glob.")
    require_public(path)
    private = private_files()
    folder, target = (path, ".") if path.is_dir() else (path.parent, f"./{path.name}")
    wanted = _matcher(include or "*")
    search = ["--engine=auto", "--crlf", "--with-filename", *flags, "-e", pattern]
    if "\\n" in pattern.replace("\\\\", "") or "\n" in pattern:
        search.append("--multiline")

    first: list[tuple[str, int]] = []
    files = matches = 0
    async with _ripgrep([*search, "--count", target], folder) as output:
        while name := await _name(output):
            count = int(await output.readline() or 0)
            named = wanted(name) or wanted(_relative(folder / name, cwd))
            if named and not is_private(folder / name, private) and not closed(folder / name):
                files, matches = files + 1, matches + count
                _keep_first(first, (name, count), MAX_PATHS if names_only else MAX_FILES)
    if not first:
        bar = r" \| is a literal bar here; | separates alternatives." if r"\|" in pattern else ""
        return await asyncio.to_thread(nothing, "matches", path, cwd) + bar
    if names_only:
        names = [f"{_relative(folder / name, cwd)}: {count}" for name, count in first]
        return "\n".join(names) + _more_files(len(first), files)

    counts = dict(first)
    before, after = (min(lines, MAX_AROUND) for lines in around)
    search += [
        f"-B{before}",
        f"-A{after}",
        "--no-context-separator",
        "--field-context-separator=:-",
    ]
    search.append("--field-match-separator=:|")
    each = max(n for n in range(1, MAX_MATCHES + 1) if _sum_capped(counts, n) <= MAX_MATCHES)
    search += ["-nj1", "--text", f"-m{each}", "--column", "--"]
    found: dict[str, list[str]] = {name: [] for name in counts}
    async with _ripgrep([*search, *(f"./{name}" for name in counts)], folder) as output:
        while name := await _name(output):
            hit = await _hit(output, hide)
            # One multi-line match can be any length.
            if len(found[name]) < each * (before + 1 + after):
                found[name].append(hit)

    lines: list[str] = []
    shown = 0
    for name, fitting in _within_room(found).items():
        lines.append(_relative(folder / name, cwd))
        lines += fitting
        matching = sum(map(_is_match, fitting))
        shown += matching
        if counts[name] > matching:
            lines.append(f"[{counts[name] - matching} more]")
    if shown < matches:
        lines.append(
            f"[Shown: {shown} of {matches} matching lines, {len(found)} of {files} files. "
            "Narrow the pattern, path or include]"
        )
    return "\n".join(lines)


async def _hit(output: asyncio.StreamReader, hide: Callable[[str], str]) -> str:
    """`12|text` for a match and `12-text` beside one. Of a long line, the part with the match."""
    number, kind = (await output.readuntil(b":"))[:-1], await output.readexactly(1)
    column = 0
    if kind == b"|":
        column = int((await output.readuntil(b":|"))[:-2]) - 1
    start, kept, read, ended = max(0, column - _MARGIN), b"", 0, False
    while not ended:  # a line may be of any length
        try:
            piece, ended = await output.readuntil(b"\n"), True
        except asyncio.LimitOverrunError as long:
            piece = await output.readexactly(long.consumed)
        except asyncio.IncompleteReadError as last:
            piece, ended = last.partial, True
        kept += piece[max(0, start - read) : max(0, column + _MARGIN - read)]
        read += len(piece)
    text = kept.decode(errors="replace").rstrip()
    if len(text) > MAX_COLUMNS:
        text, at = hide(text), len(hide(kept[: column - start].decode(errors="replace")))
        begin = at - _LEAD if at > MAX_COLUMNS // 2 else 0
        more = len(text) > begin + MAX_COLUMNS
        text = "…" * bool(begin) + text[begin : begin + MAX_COLUMNS] + "…" * more
    return f"{number.decode()}{kind.decode()}{text}"


def _is_match(hit: str) -> bool:
    return hit.lstrip("0123456789").startswith("|")


def _within_room(found: dict[str, list[str]]) -> dict[str, list[str]]:
    """Each file's first match, then the other matches, then the lines nearest to them."""
    ranked = []
    for name, hits in found.items():
        places = [place for place, hit in enumerate(hits) if _is_match(hit)]
        for place in range(len(hits)):
            distance = min((abs(place - other) for other in places), default=0)
            ranked.append((distance, place not in places[:1], name, place))
    kept, room = set(), MAX_CHARS
    for _, _, name, place in sorted(ranked):
        if (room := room - len(found[name][place])) > 0:
            kept.add((name, place))
    return {
        name: [hit for place, hit in enumerate(hits) if (name, place) in kept]
        for name, hits in found.items()
    }


async def glob(pattern: str, path: Path, cwd: Path) -> str:
    """A pattern without a slash matches names at any depth."""
    if not pattern:
        raise ToolError("pattern is empty. Give a glob such as **/*.py.")
    if not (path := cwd / path).is_dir():
        raise ToolError(f"{path} is not a folder. Leave path out to search the whole project.")
    # Start at the folder that the pattern spells out: quicker, and it may be an ignored one.
    if spelled := re.match(r"[^*?\[{!]*/", pattern):
        path, pattern = as_on_disk(path / spelled[0]), f"./{pattern[spelled.end() :] or '**'}"
    wanted = _matcher(pattern)
    first: list[str] = []
    total = 0
    if path.is_dir():
        async with contextlib.aclosing(files_under(path)) as names:
            async for name in names:
                if wanted(name):
                    total += 1
                    _keep_first(first, name, MAX_PATHS)
    if not first:
        return await asyncio.to_thread(nothing, "files match", path, cwd)
    lines = [_relative(path / name, cwd) for name in first]
    return "\n".join(lines) + _more_files(len(first), total)


def _more_files(shown: int, total: int) -> str:
    return f"\n[Shown: {shown} of {total} files. Narrow the pattern or path]" * (total > shown)


async def files_under(folder: Path) -> AsyncGenerator[str]:
    """The relative name of every file that is not ignored, in no particular order."""
    async with _ripgrep(["--files"], folder) as output:
        while name := await _name(output):
            yield name


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Not ripgrep's --glob, which would bring ignored files back."""
    if pattern == "*":
        return lambda _: True
    from wcmatch import glob as globs
    from wcmatch._wcparse import PatternLimitException

    flags = globs.GLOBSTAR | globs.BRACE | globs.DOTGLOB | globs.NEGATE | globs.NEGATEALL
    if "/" not in pattern:
        flags |= globs.MATCHBASE
    # Models also write a list, as in `*.py,*.md`.
    listed = re.split(r", ?(?=\*)", pattern) if "{" not in pattern else [pattern]
    listed = [usual(each.removeprefix("./")) for each in listed]
    # Brackets may be part of a name, as in `app/[id]/page.tsx`.
    listed += [re.sub(r"(?<!\\)[][]", r"\\\g<0>", each) for each in listed if "[" in each]
    try:
        matches = globs.compile(listed, flags=flags).match
    except PatternLimitException:
        raise ToolError("The glob's braces expand to too many patterns. Use * instead.") from None
    return lambda name: matches(usual(name))


def _sum_capped(counts: dict[str, int], cap: int) -> int:
    return sum(min(count, cap) for count in counts.values())


def _keep_first(kept: list[_T], item: _T, most: int) -> None:
    insort(kept, item)
    del kept[most:]


def _relative(path: Path, cwd: Path) -> str:
    name = os.path.normpath(path).removeprefix(f"{cwd}/")
    return os.fsencode(name).decode(errors="replace")


async def _name(output: asyncio.StreamReader) -> str:
    try:
        return os.fsdecode((await output.readuntil(b"\0"))[:-1]).removeprefix("./")
    except asyncio.IncompleteReadError:
        return ""


@contextlib.asynccontextmanager
async def _ripgrep(arguments: list[str], folder: Path) -> AsyncIterator[asyncio.StreamReader]:
    try:
        process = await asyncio.create_subprocess_exec(
            *(program(), *_COMMON, "--no-ignore-messages", *arguments),
            cwd=folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"Cannot search {folder}: {error}") from None
    assert process.stdout and process.stderr
    complaint = asyncio.create_task(process.stderr.read())

    def kill() -> None:
        with contextlib.suppress(ProcessLookupError):
            process.kill()

    deadline = asyncio.get_running_loop().call_later(MAX_SECONDS, kill)
    try:
        yield process.stdout
    except BaseException:
        kill()
        raise
    finally:
        deadline.cancel()
        await process.stdout.read()
        await process.wait()
    if process.returncode == -signal.SIGKILL:
        raise ToolError(f"Searching {folder} was stopped ({MAX_SECONDS} s at most). Narrow path.")
    if process.returncode not in (0, 1) and (message := (await complaint).decode(errors="replace")):
        if "unrecognized file type" in message:
            raise ToolError("There is no such file type. Use include, such as *.tsx.")
        reasons = re.findall(r"^error: (.+)", message, re.MULTILINE)
        raise ToolError(
            f"Bad regular expression: {reasons[0] if reasons else message.strip()[:300]}. "
            r"To match ( ) [ ] { } . * + ? | literally, put \ before each."
        )
