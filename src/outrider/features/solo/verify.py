"""A large or risky change cannot finish until verify has passed the files as they are."""

import contextlib
from pathlib import Path

from outrider.base.errors import OutriderError, UsageError
from outrider.base.paths import git_root, relative
from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt
from outrider.core.results import Status
from outrider.core.session import Session
from outrider.features.context.globs import matches
from outrider.features.solo.task import SoloTask


async def task_changes(session: Session) -> list[Path] | None:
    """The files that the task has changed, in all its turns. None if that cannot be known."""
    base, changes = session.lead.state(SoloTask).base, session.changes
    if base is None:
        return []
    now = await changes.current()
    if base == now:
        return []
    with contextlib.suppress(OutriderError):  # the workspace has no snapshots, or not this one
        return await changes.snapshots.changed(base, now)
    return None


class Verification(Feature):
    follows = ("features.check.feature",)  # which settles the status

    async def before_finish(self, agent: Agent) -> str | None:
        task = self.session.lead.state(SoloTask)
        if not agent.is_lead or not task.base or (task.paused and agent.turn.status != "verified"):
            return None
        if agent.turn.status == "check-failed":  # no opinion can mend that
            return None
        files = await self.session.changes.current()
        verdict = task.verdict if task.verified == files else None
        if verdict == "PASS" or not (risk := await self._risk(task.base, files)):
            return None
        state = f"verify said {verdict}" if verdict else "verify has not passed it as it is now"
        ending: Status = "check-failed" if verdict == "FAIL" else "stalled"
        return self.send_back(
            agent,
            f"Not done: the change {risk}, and {state}. It needs a PASS from subagent_verify.",
            Halt(ending, f"The change {risk}, and {state}."),
        )

    async def _risk(self, base: str, files: str) -> str | None:
        session, limits = self.session, self.session.config.solo
        paths = await task_changes(session)
        if not paths:
            return "cannot be measured" if paths is None else None
        if risky := next(filter(self._is_risky, paths), None):
            return f"touches {session.workspace.name(risky)}"
        if len(paths) >= limits.verify_files:
            return f"touches {len(paths)} files"
        lines = await session.changes.snapshots.changed_lines(base, files)
        return f"has {lines} lines" if lines >= limits.verify_lines else None

    def _is_risky(self, path: Path) -> bool:
        cwd, patterns = self.session.workspace.root, self.session.config.solo.verify_paths
        names = {relative(path, root).lower() for root in (cwd, git_root(cwd) or cwd)}
        try:
            # One by one, so that a project's `!` pattern cannot cancel the user's.
            return any(matches((pattern.lower(),), names) for pattern in patterns)
        except ValueError as error:
            raise UsageError(f"solo.verify_paths: {error}.") from None
