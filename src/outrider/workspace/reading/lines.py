"""Judge one line of a test runner's, compiler's or linter's output."""

import re
from enum import IntEnum

WIDTH = 240
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f]")
# Literal, so that they can be looked for in megabytes at a time. The surest come first.
MARKERS = (b"FAIL", b"ERROR", b"rror:", b"Traceback", b"panic", b"not ok", b"fatal", b"error")


class Level(IntEnum):
    PASSING = 0
    PLAIN = 1
    SUSPECT = 2  # a warning, a lint finding, or trouble mentioned in passing
    ERROR = 3


_FAILED = re.compile(
    r"^\W*(?:FAIL(?:ED|URE)?|ERROR|FATAL)\b|^\s*(?:not ok\b|[✕✗✘✖×●] )|^E {2,}\S"
    r"|\s(?:FAIL(?:ED)?|ERROR)\W*(?:\d+%\]|[\d.]+ ?m?s\W*)?$|\b[1-9]\d* FAILED"
    r"|^(?:\S+: )?(?:[\w.]*(?:Error|Exception)|error|fatal):(?!:)"
)
_PASSED = re.compile(
    r"^\W*(?:PASS(?:ED)?|SKIP(?:PED)?|XFAIL|OK|ok|RUN|Subtest:)(?:[\s:]|$)|^\s*[✓✔√○] "
    r"|\s(?:PASS(?:ED)?|SKIPPED|XFAIL)\b|(?:\.\.\.|:| -) ?(?:ok|OK|passed|skipped|ignored)\b[^,;]*$"
    r"|\s(?:ok|OK)\W*$"
)
_NONE = re.compile(
    r"(?i)\b(?:0|no|zero|without) (?:errors?|fail\w*|warnings?)"
    r"|\b(?:errors?|fail\w*|warnings?)[:=] ?(?:0|none|null|nil|false)\b"
)
_ERROR = re.compile(
    r"\b(?:FAIL(?:ED|URES?)?|ERROR|FATAL|CRITICAL|ERR!)(?![\w./-])"
    r"|(?<![\w/.-])(?i:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?:(?!:)|\d\s+error\s\s"
    r"|(?:Error|Exception|Failure)(?::(?!:)|$)|^Traceback |panicked at|undefined reference"
    r"|Segmentation fault|core dumped|^Killed|\*\*\* |[Aa]ssertion.{0,80} failed"
    r"|\b[1-9]\d* (?:failed|failing|errors?)\b|level\W{1,3}(?:error|fatal)"
)
_SUSPECT = re.compile(
    r"(?i:(?<![\w/.-])(?:errors?|fail(?:s|ed|ure)?|warn(?:ing)?|exception|cannot|can't|could not"
    r"|unable|denied|refused|not found|no such|timed out|abort(?:ed)?)(?![\w/-]|\.\w))"
    r"|Warning:|^[A-Z]{1,5}\d{3,4} |^\s*\S+\.\w+:\d+(?::\d+)?: |错误|失败"
)
_EXCERPT = re.compile(r"\s*\d* \||[>E] ")
_PARTICULAR = re.compile(
    r"""`[^`]*`|‘[^’]*’|(?<!\w)'[^']*'|"[^"]*"|(?<!\S)\S*?(?:[\d_/\\]|\w\.\w)\S*"""
)


def without_escapes(text: str) -> str:
    return _CONTROL.sub("", _ESCAPE.sub("", text)).replace("\r\n", "\n")


def as_displayed(text: str) -> str:
    """What a terminal would be left showing: of a redrawn line, its last state."""
    text = without_escapes(text)
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def trouble_in(data: bytes) -> bytes:
    """The stretch around the surest sign of an error, if there is one."""
    for marker in MARKERS:
        if (at := data.find(marker)) >= 0:
            return data[max(0, at - 40) : at + 140]
    return b""


def tidy(raw: bytes) -> str:
    """The line without rulers and padding. Of a long one: both ends, and any error in between."""
    raw = raw.rstrip().rpartition(b"\r")[2]
    if len(raw) > 4 * WIDTH:
        raw = " … ".encode().join(filter(None, (raw[:160], trouble_in(raw[140:-60]), raw[-80:])))
    text = without_escapes(raw.decode(errors="replace"))
    text = re.sub(r"([-=_*#.─━⎯])\1{7,}", r"\1\1\1", text)
    if not _EXCERPT.match(text):  # in quoted source, padding aligns the caret
        text = re.sub(r"(?<=\S) {3,}(?=\S)", "  ", text)
    return text if len(text) <= 2 * WIDTH else f"{text[: WIDTH + 120]} … {text[-100:]}"


def level(text: str) -> Level:
    if _FAILED.search(text):
        return Level.ERROR
    if _PASSED.search(text):
        return Level.PASSING
    text = _NONE.sub("", text)
    if _ERROR.search(text):
        return Level.ERROR
    return Level.SUSPECT if _SUSPECT.search(text) else Level.PLAIN


def is_detail(text: str) -> bool:
    """Indented text and quoted source belong to the line above."""
    return text[:1].isspace() or _EXCERPT.match(text) is not None


def kind(text: str) -> str:
    """The message without its names, paths and numbers."""
    return " ".join(_PARTICULAR.sub("*", text).split())
