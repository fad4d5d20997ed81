"""What a secret looks like, by itself and inside an address."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MIN_LENGTH = 12  # a shorter run of letters may be an ordinary word
SURE = re.compile(
    r"(API_?KEY|SECRET(_?KEY)?|TOKEN|PASS(WORD|WD|PHRASE)?|_PWD|AUTHORIZATION|(PRIVATE|ACCESS)_?KEY)$",
    re.IGNORECASE,
)
RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{10}")  # unlike words and versions
URL_PASSWORD = re.compile(r"://(?P<user>[^\s/:@\"'`]*):(?P<value>[^\s/\"'`]+)@(?=[\w\[])")
URL_TOKEN = re.compile(r"://(?P<value>[\w-]{20,})(?=(?::x-oauth-basic|:)?@[\w\[])")

REFERENCE = re.compile(r"\$\{.*\}|\$\(.*\)|\$[A-Z_]+|\{\{.*\}\}|<.*>|\[redacted:.*|[|>{\[][-+]?")
_TEMPLATE = re.compile(r"[{}<>]|\$[A-Z_(]|^\$|%[s(]|\*\*\*|\[redacted:")


class Secret(NamedTuple):
    name: str
    value: str  # as it is written in its file
    after: str = ""  # if given, a pattern for the only text after which it is hidden
    weak: bool = False  # it has `after` only because it may be an ordinary word


def stands_out(password: str) -> bool:
    """Whether it would not turn up in other text by chance."""
    mixed = re.search(r"[A-Za-z]", password) and re.search(r"[^A-Za-z_. -]", password)
    return len(password) >= MIN_LENGTH or (len(password) >= 7 and bool(mixed))


def in_urls(text: str, name: str, *, only_unnamed: bool = False) -> Iterator[Secret]:
    """The passwords in addresses that are in real use, however weak."""
    for found in (*URL_PASSWORD.finditer(text), *URL_TOKEN.finditer(text)):
        line, value = line_before(found), found["value"]
        if (only_unnamed and re.search(r"[:=]\s*\W?[\w+]+$", line)) or REFERENCE.fullmatch(value):
            continue
        if value != "x-oauth-basic":
            weak = not stands_out(value)
            yield Secret(name, value, _before(found) if weak else "", weak)


def in_any_urls(text: str) -> Iterator[Secret]:
    """The passwords in addresses anywhere, less the examples and templates that source holds."""
    for found in (*URL_PASSWORD.finditer(text), *URL_TOKEN.finditer(text)):
        value = found["value"]
        bare = re.sub(r"%[0-9A-Fa-f]{2}", "", value)
        mixed = len(bare) >= 8 and re.search(r"\d", bare) and re.search(r"[A-Za-z]", bare)
        example = re.fullmatch(r"(?i)(?:my|test|user|pass|word|secret|[\W_]|123|4|5|6)+", bare)
        if mixed and not example and not _TEMPLATE.search(bare):
            yield Secret("URL_PASSWORD", value, "" if RANDOM.search(bare) else _before(found))


def _before(found: re.Match[str]) -> str:
    return re.escape(found.string[found.start() : found.start("value")])


def line_before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
