"""The next step after a failure, in the terms of the interface that the user is in."""

from typing import Literal

import msgspec

Interface = Literal["command", "chat", "page", "editor", "python"]


class Advice(msgspec.Struct, frozen=True):
    """Phrases that start with a verb in lower case."""

    go_on: str
    other_model: str
    raise_budget: str
    new_key: str  # takes {provider} and {variable}
    has_flags: bool = False

    def change(self, flag: str, setting: str) -> str:
        """Each is written as the user would write it, with any value."""
        return f"rerun with {flag}" if self.has_flags else f"set {setting} in config.toml"


_LOGIN = "check {variable}, or run `outrider login {provider}`"
_MESSAGE = "send a message to go on"
_SETTING = "raise budget_usd in config.toml, then send a message to go on"
ADVICE: dict[Interface, Advice] = {
    "command": Advice(
        "resume it with --continue",
        "choose another model with --model",
        "resume with a higher --budget to go on",
        _LOGIN,
        has_flags=True,
    ),
    "python": Advice(
        "resume it with continue_last=True",
        "pass another `model`",
        "resume with a higher `budget` to go on",
        _LOGIN,
    ),
    "chat": Advice(
        _MESSAGE,
        "choose another model with /model",
        "send a message, and agree to raise it, to go on",
        "enter a key with /login {provider}",
    ),
    "page": Advice(
        _MESSAGE,
        "choose another model below the message box",
        "send a message, and agree to raise it, to go on",
        "enter a key under Settings, Models, or run `outrider login {provider}` and restart",
    ),
    "editor": Advice(
        _MESSAGE,
        "choose another model in the session's options",
        _SETTING,
        "run `outrider login {provider}` in a terminal",
    ),
}


def sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."
