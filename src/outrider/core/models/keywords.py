"""Words in the user's message that change how a turn runs."""

import re

_FENCE = re.compile(r"^[ \t>]*(`{3,}(?![^\n]*`)|~{3,}).*?(?:^[ \t>]*\1|\Z)", re.M | re.S)
_INLINE = re.compile(r"(?<!`)(`{1,4})(?!`).+?(?<!`)\1(?!`)", re.S)
# Part of a path, address, flag or longer name does not count. Chinese is written without
# spaces, so only Latin letters join a word.
_JOINS = r"0-9a-zÀ-ɏ_/\\@=\-"
_ULTRAWORK = re.compile(rf"(?<![{_JOINS}#$])(?<!\w\.)(ultrawork|ulw)(?![{_JOINS}]|\.\w|\(\))", re.I)


def wants_ultrawork(user_text: str) -> bool:
    """Pass only what the user typed: never a tool's output, a child's or a command's text."""
    if not _ULTRAWORK.search(user_text):
        return False
    prose = _INLINE.sub(" ", _FENCE.sub(" ", user_text))
    return _ULTRAWORK.search(prose) is not None
