"""Tells a comment that says nothing from one worth keeping. In doubt, it is worth keeping."""

import re

MAX_WORDS = 25  # someone who writes more has something to say

_DOCUMENTATION = ("/**", "/*!", "///", "//!", "#!", "#:", "---")
_WORTH_KEEPING = re.compile(
    r"\b(copyright|licen[cs]ed?|spdx|todo|fixme|hack|safety|noqa|nolint|nosec|pragma|eslint|"
    r"pylint|prettier|shellcheck|rubocop|because|since|so|otherwise|unless|until|but|must|never|"
    r"cannot|avoids?|prevents?|workaround|requires?|see|only|not|instead|rather)\b"
    r"|n't\b|https?:|@\w|#\d|^\w+:\w"
)
_FILLER = re.compile(
    r"\b(simply|basically|obviously|essentially|needless to say|as you can see|as requested)\b"
    r"|\bit('s| is) (important to note|worth (noting|mentioning))\b"
    r"|^(this|the following) (function|method|class|file|module|code|line|loop|block|variable) "
    r"(will |just )?(does|is used|is responsible|handles?|returns?|calculates?|computes?|checks?|"
    r"creates?|adds?|gets?|sets?|defines?|contains?|takes?|implements?|represents?|iterates?)\b"
    r"|^((here|now|first|next|then|finally),? (we|i)|let's|let me|i've|i have|i added)\b"
    r"|^(added|changed|updated|fixed|removed|modified|refactored) (the|this|a|to|from|new)\b"
    r"|^(\.\.\. ?)?(the )?(rest of (the )?(code|file|function)|existing code)\b"
)
_NARRATING = re.compile(
    r"(add|append|call|check|close|create|decrement|define|get|import|increment|initiali[sz]e|"
    r"iterate|loop|open|print|return|set|update)"
)
_EMPTY = re.compile(
    r"a|an|the|to|of|by|if|is|in|for|and|over|through|each|all|new|one|it|value|result|variable|"
    r"function|method|module|modules|necessary|required|libraries"
)


def words(text: str) -> list[str]:
    """Lower-case words, with snake_case and camelCase names taken apart."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def is_filler(comment: str, code: str) -> bool:
    """`comment` has its markers; `code` is the line it describes."""
    prose = " ".join(line.strip("#/*<!->; \t") for line in comment.lower().split("\n")).strip()
    said = words(prose)
    if not said or len(said) > MAX_WORDS or comment.startswith(_DOCUMENTATION):
        return False
    if _WORTH_KEEPING.search(prose):
        return False
    if _FILLER.search(prose):
        return True
    verb, *rest = words(comment)
    if not (rest and _NARRATING.fullmatch(verb)) or re.search(r"[=(\[;]", prose):
        return False  # such punctuation is code that was commented out
    named = set(words(code))
    return all(word in named or _EMPTY.fullmatch(word) for word in rest)
