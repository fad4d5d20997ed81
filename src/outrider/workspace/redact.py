"""Keeping keys out of history, logs and reports, without harming ordinary text or files."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from outrider.workspace.sandbox.environment import is_secret
from outrider.workspace.sandbox.private import Stored, stored

MIN_LENGTH = 12  # shorter values are switches and placeholders, and would match ordinary text
_SURE = re.compile(r"(API_?KEY|SECRET|_TOKEN|PASSWORD|AUTHORIZATION)$", re.IGNORECASE)
_NO_KEY = re.compile(r"^[/~.]|://|\s")  # a path, an address or a phrase
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{10}")  # unlike words and versions
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)


def redact(text: str) -> str:
    """`text` with a placeholder for each key that we know of, even one whose end is cut off."""
    for key, placeholder in _keys():
        head = key[: max(24, len(key) // 2)]
        first, *rest = text.split(head)
        tail = key.removeprefix(head)
        text = placeholder.join([first, *(_without_start(part, tail) for part in rest)])
    return text


def _without_start(text: str, start: str) -> str:
    """`text` from where it first differs from `start`."""
    while not text.startswith(start):
        start = start[:-1]
    return text.removeprefix(start)


def placeholders() -> list[str]:
    """What stands for the keys in redacted text. Written back, it would destroy them."""
    return [placeholder for _, placeholder in _keys()]


def _keys() -> list[tuple[str, str]]:
    return _choose(tuple(os.environ.items()), tuple(stored().values()))


@lru_cache(maxsize=1)
def _choose(env: tuple[tuple[str, str], ...], files: tuple[Stored, ...]) -> list[tuple[str, str]]:
    """Longest first, as one key may hold another."""
    found = {}
    for name, value, sure in _candidates(env, files):
        key = _SCHEME.sub("", value.strip())
        if len(key) >= MIN_LENGTH and not _NO_KEY.search(key) and (sure or _RANDOM.search(key)):
            found[key] = f"[redacted:{name}]"
    return sorted(found.items(), key=lambda pair: -len(pair[0]))


def _candidates(
    env: tuple[tuple[str, str], ...], files: tuple[Stored, ...]
) -> Iterator[tuple[str, str, bool]]:
    """Names and values, and whether the name alone shows that the value is a key."""
    providers = {name for file in files for name in file.variables}
    for name, value in (pair for file in files for pair in file.values):
        yield name, value, bool(_SURE.search(name.replace("-", "_")))
    for name, value in env:
        if name in providers or (is_secret(name) and not name.startswith("DSH_")):
            yield name, value, name in providers or bool(_SURE.search(name))
