"""A hook's `if`, which is one permission rule such as `Bash(git *)` or `Edit(*.ts)`."""

from pathlib import Path

from outrider.config.setup.permissions import claude_rules
from outrider.features.hooks.shapes import Use
from outrider.features.safety.command_patterns import commands, may_mean, means
from outrider.features.safety.path_patterns import covers


def holds(condition: str, use: Use, root: Path) -> bool:
    """When in doubt it does, as the hook can still decide that it has nothing to do."""
    if not (rules := claude_rules(condition, "ask", "")):
        return True
    target, pattern, tool = rules[0].target, rules[0].pattern, use.names[0]
    if target == "tools":
        return use.fits(pattern)
    if target == "commands":
        parsed = commands(str(use.given.get("command", "")), root)
        forms = (form for command in parsed.found for form in command.forms)
        fits = any(means(pattern, form) or may_mean(pattern, form) for form in forms)
        return tool == "Bash" and (fits or bool(parsed.doubt))
    kinds = ("Read",) if target == "reading" else ("Edit", "Write")
    return tool in kinds and covers(pattern, Path(str(use.given.get("file_path", ""))), root)
