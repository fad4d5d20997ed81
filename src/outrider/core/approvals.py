"""What is put to the user for approval, and how their answer is read."""

import re
from typing import Literal

import msgspec

from outrider.core.results import ALLOW, ALWAYS, FOR_SESSION, REFUSE, Language, Question

Scope = Literal["once", "session", "project"]
_SCOPES: dict[str, Scope] = {
    ALLOW.lower(): "once",
    FOR_SESSION.lower(): "session",
    ALWAYS.lower(): "project",
}
_PAUSE = " ,.!;:\uff0c\u3002\uff01"
_YES = re.compile(
    r"(?:please )?(?:(?P<firm>y|yes|yeah|yep|yup|sure|approved|lgtm|go ahead|go for it|looks good"
    r"|sounds good|是的?|好的?|可以|同意|允许|批准)"
    r"|ok|okay|allow|approve|proceed|do it|go on|go|carry on|continue|fine|继续|行)"
    rf"吧?(?:[{_PAUSE}]+|$)"
)
_POLITE = {"", "please", "thanks", "thank", "you", "it", "that", "this", "now", "谢谢"}
# "Yes, but not on main" allows something other than what was asked.
_RESERVED = re.compile(
    r"\b(?:but|however|though|if|unless|except|only|once|when|after|before|first|instead|without"
    r"|wait|later|no|not|never|dont|stop|cancel|hold)\b|n['\u2019]t\b|[?\uff1f但不别先]|如果"
)


class Approval(msgspec.Struct, frozen=True):
    question: str  # in Outrider's words alone
    detail: str = ""  # the command, diff or plan, shown exactly
    language: Language = "text"
    reason: str = ""  # in the model's words
    # What a lasting approval would cover, each as a line that a person can read, such as
    # "reach example.org". Once all are granted nobody is asked. Without any it is for once only.
    covers: tuple[str, ...] = ()

    def as_question(self) -> Question:
        reason = " ".join(self.reason[:500].split())
        options, covers = [ALLOW, REFUSE], list(self.covers)
        return Question(
            self.question, options, self.detail, "approval", self.language, reason, covers
        )


class Decision(msgspec.Struct, frozen=True):
    """True if it is allowed."""

    scope: Scope | None = None
    said: str = ""  # the user's own words, which the model must be given
    answered: bool = True  # False when nobody is there

    def __bool__(self) -> bool:
        return self.scope is not None

    @property
    def words(self) -> str:
        """A sentence for the model, or nothing."""
        return f"The user says: {self.said}" if self.said else ""


def decide(answer: str | None) -> Decision:
    """An answer is a choice, a choice with words on the following lines, or words alone."""
    if answer is None:
        return Decision(answered=False)
    answer = answer.strip()
    choice, _, words = answer.partition("\n")
    choice = choice.strip().lower()
    if choice in _SCOPES or choice == REFUSE.lower():
        return Decision(_SCOPES.get(choice), words.strip())
    said = "" if answer.lower() in ("y", "yes", "n", "no") else answer
    return Decision("once" if is_yes(answer) else None, said)


def is_yes(words: str) -> bool:
    """When in doubt it is not: the model then gets the words, and can ask again."""
    rest = " ".join(words.lower().split()).replace("allow once", "allow").replace("no problem", "")
    if _RESERVED.search(rest) or not _YES.match(rest):
        return False
    while found := _YES.match(rest):
        if found["firm"]:
            return True
        rest = rest[found.end() :]
    # "Go back" and "continue with the tests" are orders of their own.
    return _POLITE.issuperset(re.split(f"[{_PAUSE}]", rest))
