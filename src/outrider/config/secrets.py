"""Hiding the settings that may hold a key."""

import re
from typing import Any

from outrider.config.keys import Key

MASK = "********"
_SECRET_WORD = r"(?i)(key|token|secret|password|auth|authorization|header)s?"


def mask(key: Key, value: Any) -> Any:
    """The setting at `key`, a table or a single value, as it may be shown."""
    if isinstance(value, dict):
        return {name: mask((*key, name), inner) for name, inner in value.items()}
    match key[2:]:
        case ["env" | "headers", _]:
            return MASK
        case ["url" | "base_url"] if isinstance(value, str):
            return _address(value)
        case ["command"] if isinstance(value, list):
            words = [str(word) for word in value]
            return [_argument(*pair) for pair in zip(["", *words], words, strict=False)]
    return value


def unmask(key: Key, value: Any, saved: Any) -> Any:
    """`value`, with the `saved` secret wherever a form sent our mask back unchanged."""
    if isinstance(value, dict) and isinstance(saved, dict):
        return {name: unmask((*key, name), value[name], saved.get(name)) for name in value}
    return saved if saved is not None and value == mask(key, saved) else value


def _address(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*(?=@)|(?<=\?).+", MASK, url)


def _argument(before: str, word: str) -> str:
    if before.startswith("-") and re.search(rf"{_SECRET_WORD}$", before):
        return MASK
    if named := re.search(rf"{_SECRET_WORD}[=:]", word):
        word = word[: named.end()] + MASK
    return _address(word) if "://" in word else word
