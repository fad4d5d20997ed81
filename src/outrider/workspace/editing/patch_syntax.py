"""Parses the `*** Begin Patch` format."""

import re

import msgspec

from outrider.base.errors import ToolError
from outrider.workspace.editing.nearest import clip
from outrider.workspace.editing.text import lines_of

MAX_PARTS = 2000  # files, hunks and anchors in one patch
BEGIN, END = "*** Begin Patch", "*** End Patch"
_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File:(.*)")
_LINE_NUMBERS = re.compile(r"-\d+(,\d+)? \+\d+(,\d+)? @@")
_WRAPPER = re.compile(r"""```\w*|(\w+ )?<< ?['"]?\w+['"]?|\w*""")  # a code fence or a heredoc
_SHAPE = (
    f"A patch is `{BEGIN}`, then sections headed `*** Add File: PATH`, `*** Update File: PATH` "
    f"or `*** Delete File: PATH`, then `{END}`."
)


class Hunk(msgspec.Struct):
    anchors: list[str] = []
    lines: list[tuple[str, str]] = []  # " ", "-" or "+", and the text
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        return [text for mark, text in self.lines if mark != "+"]


class Section(msgspec.Struct):
    action: str
    path: str
    move_to: str | None = None
    content: str = ""
    hunks: list[Hunk] = []


def parse(patch: str) -> list[Section]:
    lines = list(enumerate(lines_of(patch.removeprefix("\ufeff")), 1))
    begin = next((n for n, line in lines if line.strip() == BEGIN), None)
    end = next((n for n, line in reversed(lines) if line.strip() == END), None)
    if begin is None or end is None or end < begin:
        raise ToolError(f"The patch has no `{BEGIN if begin is None else END}` line. {_SHAPE}")
    for number, line in lines[: begin - 1] + lines[end:]:
        if not _WRAPPER.fullmatch(line.strip()):
            raise _unexpected(number, line, _SHAPE)
    body = lines[begin : end - 1]
    if sum(line.startswith(("@@", "***")) for _, line in body) > MAX_PARTS:
        raise ToolError(f"The patch has over {MAX_PARTS} files and hunks. Send it in parts.")
    groups: list[tuple[Section, list[tuple[int, str]]]] = []
    for number, line in body:
        if header := _HEADER.match(line):
            groups.append((Section(header[1], _path(number, line)), []))
        elif line.rstrip() in (BEGIN, END):
            continue  # several patches sent as one
        elif groups:
            groups[-1][1].append((number, line))
        elif line.strip():
            raise _unexpected(number, line, _SHAPE)
    if not groups:
        raise ToolError(f"The patch names no file. {_SHAPE}")
    for section, rest in groups:
        while rest and not rest[-1][1]:
            rest.pop()
        if section.action == "Update":
            _read_update(section, rest)
        elif section.action == "Add":
            _read_content(section, rest)
        elif rest:
            raise _unexpected(*rest[0], "Nothing follows `*** Delete File: PATH`.")
    return [section for section, _ in groups]


def _read_content(section: Section, lines: list[tuple[int, str]]) -> None:
    if lines and lines[-1][1].rstrip() == "*** End of File":
        lines = lines[:-1]
    for number, line in lines:
        if line and not line.startswith("+"):
            raise _unexpected(number, line, "Every line of an added file starts with `+`.")
    section.content = "".join(f"{line[1:]}\n" for _, line in lines)


def _read_update(section: Section, lines: list[tuple[int, str]]) -> None:
    if lines and lines[0][1].startswith("*** Move to:"):
        section.move_to, lines = _path(*lines[0]), lines[1:]
    hunks = [Hunk()]
    blanks = 0  # empty lines are context inside a hunk, and mere spacing around one
    for number, line in lines:
        if not line:
            blanks += 1
            continue
        if line.startswith("@@"):
            if hunks[-1].lines:
                hunks.append(Hunk())
            anchor = line[2:].strip()
            if numbers := _LINE_NUMBERS.match(anchor):
                anchor = anchor[numbers.end() :]
            if anchor := anchor.removesuffix("@@").strip():
                hunks[-1].anchors.append(anchor)
        elif line.rstrip() == "*** End of File":
            hunks[-1].at_end = True
        elif line[0] in " -+":
            if hunks[-1].lines:
                hunks[-1].lines += [(" ", "")] * blanks
            hunks[-1].lines.append((line[0], line[1:]))
        elif not line.startswith("\\ No newline"):
            raise _unexpected(number, line, "Hunk lines start with a space, `-`, `+` or `@@`.")
        blanks = 0
    section.hunks = [hunk for hunk in hunks if hunk.lines]
    if not section.move_to and all(mark == " " for h in hunks for mark, _ in h.lines):
        raise ToolError(f"The update of {clip(section.path)!r} has no `-` or `+` line.")


def _path(number: int, line: str) -> str:
    if path := line.partition(":")[2].strip():
        return path
    raise _unexpected(number, line, "Put the file's path after the colon.")


def _unexpected(number: int, line: str, advice: str) -> ToolError:
    return ToolError(f"Line {number} of the patch is not valid: {clip(line)!r}. {advice}")
