"""Warns when git's hooks or settings, or the project's Outrider files, change during a turn.

They steer programs that run outside the sandbox, and not every sandbox can close them.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from outrider.base.paths import home
from outrider.core.agent import Agent
from outrider.core.feature import Feature
from outrider.core.session import Session
from outrider.workspace.sandbox.policy import real

MAX_FILES = 2_000  # in each watched folder
NAMED = 5


class Tampering(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._before: dict[Path, object] | None = None

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._before = None if self.session.permission == "full-access" else self._stamps()

    async def turn_ended(self, agent: Agent) -> None:
        if not agent.is_lead or self._before is None:
            return
        before, after, self._before = self._before, self._stamps(), None
        changed = sorted(path for path in after if after[path] != before.get(path))
        if changed:
            names = ", ".join(self.session.workspace.name(path) for path in changed[:NAMED])
            agent.warn(
                f"Changed during this turn: {names}{', …' * (len(changed) > NAMED)}. Such files "
                "steer git or Outrider outside the sandbox, so look at them before you go on."
            )

    def _stamps(self) -> dict[Path, object]:
        stamps: dict[Path, object] = {}
        for root in set(self.session.workspace.policy("workspace-write").protected) - {
            real(home())
        }:
            for path in islice(_files(root), MAX_FILES):
                with suppress(OSError):
                    status = path.lstat()
                    stamps[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
        return stamps


def _files(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        yield root
    for folder, _, names in os.walk(root):
        yield from (Path(folder, name) for name in names if not name.endswith(".sample"))
