"""Finding a skill or tool from a request in ordinary words."""

import math
import re
from collections import Counter
from collections.abc import Mapping

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a about an and any are as at be by can could do for from how i in into is it me my need "
        "of on or our please should so some something that the this to up use want we what when "
        "with would you your",
    )
)
# Everyday words for what descriptions usually call by the first.
_SYNONYMS = (
    "search find look lookup google query",
    "web internet online website",
    "fetch download retrieve",
    "image picture photo screenshot",
    "ask clarify confirm",
    "debug bug crash broken",
    "remove delete clean",
    "create add new",
)
_NAME_WEIGHT = 2.0
_SYNONYM_WEIGHT = 0.5


def rank(query: str, entries: Mapping[str, str]) -> list[str]:
    """The names of the `{name: description}` entries that bear on the query, best first.

    Rare words count for more than common ones, and a word in the name for more than one in the
    description. A query that is exactly a name puts it first.
    """
    asked = _terms(query)
    weights = {word: _SYNONYM_WEIGHT for group in _GROUPS if group & set(asked) for word in group}
    weights |= dict.fromkeys(asked, 1.0)
    names = {name: _terms(name) for name in entries}
    words = {name: {*names[name], *_terms(text)} for name, text in entries.items()}
    spread = Counter(word for found in words.values() for word in found)

    def score(name: str) -> float:
        if query.strip().lower() == name.lower() or (asked and asked == names[name]):
            return math.inf
        return math.fsum(
            weights[word]
            * math.log(1 + len(entries) / spread[word])
            * (_NAME_WEIGHT if word in names[name] else 1)
            for word in words[name] & weights.keys()
        )

    scores = {name: value for name in entries if (value := score(name))}
    return sorted(scores, key=lambda name: (-scores[name], len(words[name]), name))


def _terms(text: str) -> list[str]:
    terms = []
    for word in _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()):
        if "\u3040" <= word[0] <= "\u9fff":  # written without spaces, so match pairs of characters
            terms += [word[start : start + 2] for start in range(max(1, len(word) - 1))]
        elif word not in _FILLER:
            terms.append(_stem(word))
    return terms


def _stem(word: str) -> str:
    """Enough to join `debugging` with `debug`, and `queries` with `query`."""
    if word.isdecimal():
        return word.lstrip("0") or "0"
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=...)(?:ions?|ings?|ers?|ed|es|e|(?<!s)s)$", "", word)
    return re.sub(r"(?<=..)([a-z])\1$", r"\1", word)


_GROUPS = [frozenset(_terms(group)) for group in _SYNONYMS]
