"""Puts the controls back as soon as a session is killed, before the user's next commit runs one.

Until then the heir is only a shell that waits on a pipe, which the kernel closes even after
`kill -9`. Its orders are in a variable, so that killing processes by name does not find it.
"""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Collection
from pathlib import Path

from outrider.base.paths import home
from outrider.workspace.controls.guard import ControlGuard
from outrider.workspace.controls.watch import Watch
from outrider.workspace.snapshots.history import GitHistory
from outrider.workspace.snapshots.repository import Repository

_WAIT = 'read -r line || exec "$HEIR_PYTHON" -P -X utf8 -m "$HEIR_MODULE"'
_PATIENCE_SECONDS = 5


class Heir:
    def __init__(self, root: Path, watch: Watch, exempt: Collection[Path]) -> None:
        orders = "\n".join(bytes(path).hex() for path in (root, watch.path, *exempt))
        ours = {"HEIR_PYTHON": sys.executable, "HEIR_MODULE": __name__, "HEIR_ORDERS": orders}
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={**os.environ, **ours, "OUTRIDER_HOME": str(home().absolute())},
            start_new_session=True,
        )

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()


async def _inherit(root: Path, file: Path, *exempt: Path) -> None:
    watch, deadline = Watch(file.parent), time.monotonic() + _PATIENCE_SECONDS
    while watch.is_held(file) and time.monotonic() < deadline:  # the owner is not quite gone
        await asyncio.sleep(0.02)
    for left in watch.left(file.name):
        guard = ControlGuard(GitHistory(Repository(root, file.parent.parent)), exempt)
        guard.take_over(left.state, left.until)
        # Between turns the user may have changed the others, so the next start asks about those.
        done = await guard.put_back(git_only=left.between_turns)
        if done.paths or done.failed:
            watch.leave_word(done.saved())
        if left.between_turns:
            return


if __name__ == "__main__":
    given = os.environ["HEIR_ORDERS"].split()
    asyncio.run(_inherit(*(Path(os.fsdecode(bytes.fromhex(path))) for path in given)))
