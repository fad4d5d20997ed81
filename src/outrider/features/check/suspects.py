"""Which tests the agents have weakened in this session, and have not put back."""

import asyncio
import contextlib

import msgspec

from outrider.base.errors import OutriderError
from outrider.core.agent import State
from outrider.core.session import Session
from outrider.features.check.weakening import matters, weakened


class Suspects(State):
    """By the snapshot from before a turn: the files that it weakened, or None until judged."""

    key = "weakened"
    inherited = True
    since: dict[str, list[str] | None] = msgspec.field(default_factory=dict)


class Weakening:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._setting: str | None = None
        self._earlier: dict[str, list[str] | None] = {}
        self._judged: tuple[str, list[str]] | None = None

    def begin_turn(self) -> None:
        session = self._session
        self._setting, self._judged = session.config.check, None
        self._earlier = dict(session.lead.state(Suspects).since)
        record = session.store.changes.latest(session.workspace.root, session.id)
        if record and record.after is None:  # that turn was killed before it could be judged
            self._earlier.setdefault(record.before, None)

    async def warnings(self, check: str) -> list[str]:
        changes = self._session.changes
        found = []
        if self._setting != self._session.config.check:
            found.append("config.toml: the check setting was changed during the turn")
        if not (changes.before or changes.untracked or self._earlier):
            return found
        files = await changes.current()
        if changes.untracked:
            return [*found, "Without snapshots, Outrider cannot tell if tests were weakened."]
        if self._judged is None or self._judged[0] != files + check:
            self._judged = files + check, await self._judge(files, check)
        return found + self._judged[1]

    async def _judge(self, files: str, check: str) -> list[str]:
        before = self._session.changes.before
        baselines = self._earlier | ({before: None} if before else {})
        warnings: dict[str, str] = {}
        since: dict[str, list[str] | None] = {}
        for baseline, names in baselines.items():
            when = "" if baseline == before else " (in an earlier turn)"
            with contextlib.suppress(*([OutriderError] if when else [])):  # it has been pruned
                found = await self._compare(baseline, files, check)
                # Of an earlier turn only its own files count: the user may have changed others.
                if own := {n: w + when for n, w in found.items() if names is None or n in names}:
                    warnings, since[baseline] = warnings | own, list(own)
        if since != self._session.lead.state(Suspects).since:
            self._session.lead.save(Suspects(since))
        return list(warnings.values())

    async def _compare(self, before: str, after: str, check: str) -> dict[str, str]:
        cwd, snapshots = self._session.workspace.root, self._session.changes.snapshots
        changes = await snapshots.changes(before, after, lambda path: matters(path, cwd, check))
        warnings = await asyncio.to_thread(weakened, changes, cwd, check) if changes else []
        return {warning.partition(": ")[0]: warning for warning in warnings}
