"""How an agent's process is started: its command, and an environment without our keys."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from outrider.config.schema import AgentSettings
from outrider.features.delegation import opencode
from outrider.features.delegation.outcome import Failed

_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LC_[A-Z]+|XDG_[A-Z]+_HOME"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
)
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 6  # hiding a value such as "1" would garble every answer


class _Value(Template):
    """Only a whole word in capitals is a reference, so "$schema" and "pa$SWORD9x" stay."""

    flags = re.NOFLAG
    idpattern = r"[A-Z_][A-Z0-9_]*\b"
    braceidpattern = "[A-Za-z_][A-Za-z0-9_]*"


@dataclass(frozen=True)
class Launch:
    """Equal launches can share a process."""

    argv: list[str]
    grace: float
    env: dict[str, str] = field(repr=False)
    secrets: dict[str, str] = field(repr=False)  # by variable name

    def redact(self, text: str) -> str:
        """An agent's text, fit to keep: no secret, and no half of a character cut by JavaScript."""
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for name, value in sorted(self.secrets.items(), key=lambda item: -len(item[1])):
            text = text.replace(value, f"${name}")
        return text


def directory(settings: AgentSettings, cwd: Path) -> Path:
    """Where the agent works: the pinned directory, else `cwd`."""
    return (cwd / os.path.expanduser(settings.directory or "")).resolve()  # noqa: PTH111 (never raises)


def require_directory(name: str, settings: AgentSettings, cwd: Path) -> Path:
    if not (folder := directory(settings, cwd)).is_dir():
        message = f"{folder} is not a directory. Create it, or set agents.{name}.directory."
        raise Failed("setup", message)
    return folder


def prepare(name: str, settings: AgentSettings) -> Launch:
    values = {key: _Value(value) for key, value in settings.env.items()}
    referred = {variable for value in values.values() for variable in value.get_identifiers()}
    if unset := ", ".join(sorted(referred - os.environ.keys())):
        raise Failed("setup", f"agents.{name}.env refers to {unset}, which is not set. Export it.")
    configured = {key: value.safe_substitute(os.environ) for key, value in values.items()}
    inherited = {key: value for key, value in os.environ.items() if _INHERITED.fullmatch(key)}
    env = inherited | configured | opencode.variables(name, settings, configured)

    program, *arguments = settings.command
    found = shutil.which(os.path.expanduser(program), path=env.get("PATH"))  # noqa: PTH111
    if not found:
        raise Failed("setup", f"{program} was not found. Install it, or set agents.{name}.command.")

    secrets = {key: value for key, value in env.items() if _SECRET_NAME.search(key)}
    secrets |= {key: os.environ[key] for key in referred - inherited.keys()}
    secrets = {key: value for key, value in secrets.items() if len(value) >= _SHORTEST_SECRET}
    return Launch([str(Path(found).absolute()), *arguments], settings.grace, env, secrets)
