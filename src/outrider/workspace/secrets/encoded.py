"""Finds the stretches of a text that may be encoded bytes, with what each would then say."""

import binascii
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

# Given what a stretch may say, the placeholders of the secrets in it.
Judge = Callable[[str], list[str]]

_NUMBERED = r"(?:\d+\|)?"  # as `read` shows a line
_BREAK = rf"(?:\r?\n{_NUMBERED}[ \t]*|(?:\\r)?\\n)"
_DIGIT = r"[A-Za-z\d+/_-]"
# Hex digits are among them. Only a long line can have been wrapped.
_RUN = re.compile(
    rf"(?<!{_DIGIT})(?={_DIGIT}{{11}})(?:{_DIGIT}{{56,}}+{_BREAK}(?={_DIGIT}))*+{_DIGIT}++=*", re.A
)
_WORDS = re.compile(r"[A-Z]?[a-z_/-]+|[A-Z_]+")
_HEX = re.compile(r"[\da-fA-F]{14,}")
_PERCENT = re.compile(r"""(?<![^\s"'<>&?])[^\s"'<>&?%]*+%[^\s"'<>&?]+""")
_NUMBER = r"(?:0x|\\x)?[\da-fA-F]{2,3}+"
_LIST = re.compile(
    rf"(?<![\w\\])(?:{_NUMBER}(?:[,:-]\s*+| ++|\n +|(?=\\x))){{6,}}+(?:{_NUMBER})?",
    re.A,
)
# A dump's row starts with its offset. A star stands for rows that repeat.
_OFFSET = rf"(?m:^){_NUMBERED}[ \t]*(?:0x)?[\da-fA-F]{{4,16}}:?[ \t]"
_DUMP = re.compile(rf"{_OFFSET}.*(?:\n(?:{_OFFSET}.*|\*$))*", re.M | re.A)
_CELLS = re.compile(
    rf"{_OFFSET}(?:(?: *[\da-fA-F]{{2,8}}\b){{4}}|(?: ++\S{{1,3}}+){{8,}}+ *$)", re.M
)
_BARE_DUMP = re.compile(r"(?m)^(?: [ \d][ \\\d].){8,}+$(?:\n(?: [ \d][ \\\d].)++$)*")
_NAMED = {"\\n": "\n", "\\r": "\r", "\\t": "\t", "nl": "\n", "cr": "\r", "ht": "\t", "sp": " "}
_URL_SAFE = str.maketrans("-_", "+/")


def hide_encoded(text: str, judge: Judge, hide_plain: Callable[[str], str]) -> str:
    """A stretch that holds a secret goes as a whole, and leaves its line breaks."""

    def hiding(readings: Callable[[str], Iterator[str]]) -> Callable[[re.Match[str]], str]:
        def hide(found: re.Match[str]) -> str:
            said = "\0".join(readings(found[0]))
            placeholders = judge(said) if said else []
            return (
                " ".join(placeholders) + "\n" * found[0].count("\n") if placeholders else found[0]
            )

        return hide

    def hide_dump(found: re.Match[str]) -> str:
        """Its column of text shows pieces, and the digits must go with them."""
        return hiding(_dumped)(found) if _CELLS.search(found[0]) else found[0]

    text = hide_plain(_DUMP.sub(hide_dump, text))
    text = _BARE_DUMP.sub(hiding(_dumped), text) if "   " in text else text
    text = _LIST.sub(hiding(_listed), text)
    text = _PERCENT.sub(hiding(_unquoted), text) if "%" in text else text
    return _RUN.sub(hiding(_unpacked), text)


def _unpacked(run: str) -> Iterator[str]:
    """From every position that it may have been cut at, or joined to other text."""
    if _WORDS.fullmatch(run):
        return
    run = re.sub(_BREAK, "", run).rstrip("=")
    for digits in _HEX.findall(run):
        for part in (digits, digits[1:]):
            yield _text(bytes.fromhex(part[: len(part) // 2 * 2]))
    run = run.translate(_URL_SAFE)
    for part in (run, run[1:], run[2:], run[3:]):
        yield _text(binascii.a2b_base64(f"{part[:-1] if len(part) % 4 == 1 else part}=="))


def _unquoted(token: str) -> Iterator[str]:
    if (plain := unquote(token)) != token:
        yield from (plain, unquote_plus(token), unquote(plain))
        for run in _RUN.findall(plain):
            yield from _unpacked(run)


def _listed(numbers: str) -> Iterator[str]:
    """As a debugger shows a buffer."""
    cells = re.findall(r"[\da-fA-F]+", numbers.replace("0x", " "))
    for base in (16, 10, 8):
        yield _from_numbers(cells, base)


def _dumped(block: str) -> Iterator[str]:
    """The forms of xxd, hexdump, od and `curl --trace`."""
    rows = [re.sub(rf"\A{_OFFSET}", " ", row) for row in block.split("\n") if row != "*"]
    yield "".join(_NAMED.get(cell, cell) for row in rows for cell in _characters(row))
    # The column of text is set apart, or follows the sixteenth byte.
    columns = [re.split(r" {2,}(?![\da-fA-F]{2} )| [|>]", row.strip())[0].split() for row in rows]
    cells = [cell for row in columns for cell in row[:16]]
    digits = [cell for cell in cells if re.fullmatch(r"(?:[\da-fA-F]{2})+", cell)]
    yield _text(bytes.fromhex("".join(digits)))
    yield _text(b"".join(bytes.fromhex(cell)[::-1] for cell in digits))
    for base in (8, 10):
        yield _from_numbers([cell for row in rows for cell in row.split()], base)


def _characters(row: str) -> Iterator[str]:
    return (row[start : start + 4].strip() or " " for start in range(0, len(row), 4))


def _from_numbers(cells: list[str], base: int) -> str:
    """Each is a byte, or a word with its low byte first."""
    found = bytearray()
    for cell in cells:
        with suppress(ValueError, OverflowError):
            found += int(cell, base).to_bytes(2 if len(cell) > 4 else 1, "little")
    return _text(found)


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")
