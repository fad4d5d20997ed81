"""The sandbox that a hook runs in.

A formatter loads the project's settings and a test run its code, and an agent has just written
those. So a hook has the session's rights, whoever wrote the hook.
"""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from outrider.config.setup.hooks import Hook
from outrider.core.session import Session
from outrider.workspace.sandbox.policy import Policy

ADVICE = (
    "Hooks run in the sandbox. If it needs more, add the folder to `writable`, the host to "
    "`allowed_hosts` or its command to `unconfined_hooks` in your config.toml."
)
_REFUSED = re.compile(r"(?i)read-only file ?system|permission denied|operation not permitted")
_LOG = re.compile(r""">> *("?)(?:~|\$HOME|\$\{HOME\})/([\w./@+-]+)\1(?![^\s;&|)])""")


@dataclass(frozen=True)
class HookLaunch:
    argv: list[str]
    policy: Policy
    scratch: Path | None = None
    cache: Path | None = None

    def hindered(self, errors: str) -> bool:
        """Whether it looks as if the sandbox made it fail."""
        return self.policy.permission != "full-access" and bool(_REFUSED.search(errors))


def launch(hook: Hook, session: Session, folder: Path, scratch: Path) -> HookLaunch:
    workspace, command = session.workspace, hook.command
    permission = "full-access" if hook.unconfined else session.permission
    policy = workspace.policy(permission, writable=session.config.writable)
    confined = policy.permission != "full-access"
    if confined and not hook.base and hook.args is None:
        command, logs = _with_real_logs(command)
        policy = replace(policy, also_writable=(*policy.also_writable, *logs))
    argv = ["bash", "-c", command]
    if hook.args is not None:
        argv = [w.replace("${CLAUDE_PROJECT_DIR}", str(folder)) for w in (command, *hook.args)]
    if not confined:
        return HookLaunch(argv, policy)
    # Not the agents' cache: in their stand-in for the home folder they could replace a guard.
    return HookLaunch(
        argv, policy, scratch, workspace.cache.with_name(f"{workspace.cache.name}.hooks")
    )


def _with_real_logs(command: str) -> tuple[str, list[Path]]:
    """`>> ~/commands.log` in a line that the user wrote means that file, and opens it alone."""
    logs = []

    def real(found: re.Match[str]) -> str:
        with suppress(OSError):
            (path := Path.home() / found[2]).open("a").close()
            logs.append(path.resolve())
            return f">> {shlex.quote(str(logs[-1]))}"
        return found[0]

    return _LOG.sub(real, command), logs
