"""Which values in a secret file are secrets, and how widely each can be hidden without harm."""

import re
from collections.abc import Iterator

from outrider.workspace.sandbox.environment import is_secret
from outrider.workspace.secrets.values import (
    RANDOM,
    REFERENCE,
    SURE,
    Secret,
    in_urls,
    line_before,
    stands_out,
)

_QUOTED = r"""(?:"(?P<double>(?:\\.|[^"\\])*+)"|'(?P<single>[^']*+)'|`(?P<tick>[^`]*+)`)"""
_NAMED = r"""(?<![\w.-])(?P<name>[\w.-]++)\\?["']?[ \t]*+(?:=|:(?!//))[ \t]*+"""
_ASSIGNMENT = re.compile(rf"{_NAMED}(?:{_QUOTED}|(?P<bare>[^\s#][^\r\n]*))", re.DOTALL)
_PART = re.compile(rf"""{_NAMED}(?:{_QUOTED}|(?P<bare>[^\s;&,"'{{}}\[\]\\]+))""")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|\Z)", re.S)
_SWITCH = re.compile(r"true|false|yes|no|on|off|null|none|\d{1,2}", re.IGNORECASE)
_PLAIN = re.compile(r"[\d.:]+|[a-z]{1,11}|[A-Z]{1,8}|[A-Z][a-z]{1,10}|(?:~|\.\.?)?/[\w./-]*")
_PATH = re.compile(r"(?:~|\.\.?)?/[\w./-]*")
_CONFIDENTIAL = re.compile(r"(?:^|_)(?:SALT|PEPPER|PIN|PW|MNEMONIC|SEED_PHRASE)$", re.IGNORECASE)
_ABOUT_A_KEY = re.compile(  # names that hold a secret's name or a column's, and no secret
    r"(?:SORT|CACHE|PRIMARY|PARTITION|STORAGE|SITE)_KEY$|(?:^|_)AUTH$"
    r"|_(?:NAME|FILE|PATH|DIR|HEADER|TYPE|PREFIX|ALGORITHM|BACKEND|PROVIDER|HOST|MINUTES)$",
    re.IGNORECASE,
)
_KEY_LIKE = re.compile(
    r"(?:[sr]k|whsec|gh[pousr]|xox.|key|tok(?:en)?|secret)[-_]\S{10,}"
    r"|(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+=-]{16,}|(?=(?:.*?[a-z][A-Z]){5})[A-Za-z]{20,200}"
)
_LONG = re.compile(r"[\w+/-]{20,}")


def found_in(text: str, *, all_values: bool) -> Iterator[Secret]:
    """Those of a secret file. Without `all_values`, the name must show that it is one."""
    for block in _PRIVATE_KEY.finditer(text):
        if "\n" in block[1]:  # line by line, so that what follows keeps its line numbers
            yield from (Secret("PRIVATE_KEY", line) for line in re.findall(r"\S{16,}", block[1]))
    yield from in_urls(text, "URL_PASSWORD", only_unnamed=True)
    held = []
    for found in _ASSIGNMENT.finditer(text):
        for secret in _assigned(found, all_values):
            held.append(secret.value)
            yield secret
    if all_values:  # in a comment, say, or on the line below its name
        known = "\n".join(held)
        loose = (word for word in _LONG.findall(text) if RANDOM.search(word) and word not in known)
        yield from (Secret("SECRET", word) for word in loose if not _is_name(word, text))


def _is_name(word: str, text: str) -> bool:
    return bool(re.fullmatch(r"[A-Z\d_]+", word)) and f"{word}=" in text and "_" in word


def _assigned(found: re.Match[str], all_values: bool) -> Iterator[Secret]:
    name, group = found["name"], found.lastgroup or "bare"
    value = found[group]
    if group == "bare":
        value = re.split(r"\s#", value)[0].strip()
    if not value or REFERENCE.fullmatch(value) or _SWITCH.fullmatch(value):
        return
    is_prose = line_before(found).lstrip().startswith("#") and " " in value and group == "bare"
    if "\n" in value:  # or a stray quote has swallowed the lines that follow
        for inner in _ASSIGNMENT.finditer(value):
            yield from _assigned(inner, all_values)
        yield from (
            Secret(name, word) for word in re.findall(r"(?m)^\s*([\w+/]{12,}=*)\s*$", value)
        )
        return
    if found.re is _ASSIGNMENT:  # a connection string, or JSON on one line
        for part in _PART.finditer(value):
            yield from _assigned(part, False)
    plain_name = name.replace("-", "_").replace(".", "_")
    sure = bool(SURE.search(plain_name) or _CONFIDENTIAL.search(plain_name))
    named = sure or is_secret(plain_name)
    # `key` alone is any map's.
    likely = sure or (named and not _ABOUT_A_KEY.search(plain_name) and name != "key")
    if is_prose:
        return
    if re.match(r"[\w+:]+://", value):
        yield from in_urls(value, name)
        if all_values or named:  # a webhook's address is its key
            pieces = re.split(r"[/?&=#]", value.rpartition("@")[2].split("://")[-1])[1:]
            yield from (Secret(name, piece) for piece in pieces if RANDOM.search(piece))
    elif not (named or all_values) or _is_no_value(value, sure):
        return
    elif RANDOM.search(value) or _KEY_LIKE.fullmatch(value) or (likely and stands_out(value)):
        yield Secret(name, re.sub(r"^(Bearer|Basic|Token) +", "", value))
    elif sure or (likely and name.isupper() and len(value) > 5) or not _PLAIN.fullmatch(value):
        # In source, `password = password` is no secret, whatever the file holds.
        loosely = rf"""\b{re.escape(name)}["']?[ \t]*[:=][ \t]*["']?"""
        exactly = r"(?<![\w.(])" + re.escape(found.string[found.start() : found.start(group)])
        yield Secret(name, value, loosely if sure and name.isupper() else exactly, sure)


def _is_no_value(value: str, sure: bool) -> bool:
    """A path, or a structure whose parts have been looked at."""
    is_path = bool(_PATH.fullmatch(value)) and not (sure and RANDOM.search(value))
    return is_path or bool(re.match(r"""[{\[]\s*["'{\[]""", value))
