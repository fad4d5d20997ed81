"""The user's rules for commands and paths, from every place that holds some."""

from pathlib import Path
from typing import Literal, NamedTuple

from outrider.config.schema import Config

Action = Literal["allow", "ask", "deny"]
Target = Literal["commands", "reading", "editing", "tools"]


class Rule(NamedTuple):
    """In a command's pattern `*` is any text, and further arguments may follow.

    A path's is written as in .gitignore, from the project's root. `~/` starts at the home folder
    and `//` at the root of the file system. Another tool's is `Tool(what)`, as in Claude Code.
    """

    action: Action
    target: Target
    pattern: str
    source: str  # where the user can change it, as they are told
    unless: tuple[str, ...] = ()  # patterns for what it does not apply to


def rules(config: Config, project: Path) -> list[Rule]:
    """Their order does not matter: `deny` always wins, and `ask` unless `allow` is narrower."""
    lists: list[tuple[Action, Target, list[str]]] = [
        ("allow", "commands", config.commands.allow),
        ("ask", "commands", config.commands.ask),
        ("deny", "commands", config.commands.deny),
        ("ask", "reading", config.reading.ask),
        ("deny", "reading", config.reading.deny),
        ("ask", "editing", config.editing.ask),
        ("deny", "editing", config.editing.deny),
    ]
    return [
        Rule(action, target, pattern, f"{target}.{action} in config.toml")
        for action, target, patterns in lists
        for pattern in patterns
    ]
