"""Reading what the user types when asked to raise the budget."""

import re

from outrider.core.approvals import is_yes

_NUMBER = r"(\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d{0,12}[.,]?\d{1,12})(?: ?(k|m|million)\b)?(?!\d)"
_UNIT = r"(?:dollars?|usd|bucks|美元|(?:unpriced )?tokens)"
_AMOUNTS = (
    rf"\$ ?{_NUMBER}",
    rf"(?<![a-z\d.]){_NUMBER} ?(?:\$|{_UNIT})",
    rf"(?:^\+?|(?:raise|increase|budget|limit|cap)\b[a-z ]*? |(?:make it|up to|add|another) |到 ?)"
    rf"{_NUMBER}(?= ?(?:$|[,.!]|more|please|and))",
)
_MORE = re.compile(r"(?:\b(?:by|add|another|extra)|\+) ?\$?$")
_AGAINST = re.compile(r"^no?\b(?!, (?:raise|make))|\b(?:stop|not|never|dont)\b|n['\u2019]t\b|\?|不")
_TIMES = {"k": 10**3, "m": 10**6, "million": 10**6}


def new_limit(words: str, current: float, offered: float) -> float | None:
    """The limit that `words` ask for, or None if they ask for none."""
    text = " ".join(words.lower().split())
    found = next(filter(None, (re.search(pattern, text) for pattern in _AMOUNTS)), None)
    if found is None:
        return offered if is_yes(text) or re.fullmatch(r"raise( it)?( please)?\W*", text) else None
    if _AGAINST.search(text[: found.end()]) or text.endswith("?"):
        return None
    digits = re.sub(r",(?=\d{3})", "", found[1]).replace(",", ".")
    amount = float(digits) * _TIMES.get(found[2], 1)
    more = _MORE.search(text[: found.start(1)]) or re.match(
        rf" ?{_UNIT}? ?more", text[found.end() :]
    )
    return current + amount if more else amount
