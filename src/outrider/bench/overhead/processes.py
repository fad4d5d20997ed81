"""Run one program and account for its whole process tree, without root or namespaces."""

import ctypes
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from outrider.bench.overhead.cpu import TreeClock

_SAMPLE_S = 0.05
_GRACE_S = 3  # how long children get to notice that their parent is gone
_TIMEOUT_S = 300
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Footprint:
    started: float
    wall_s: float
    cpu_s: float
    cpu_is_whole: bool
    peak_rss_mb: float
    exit_code: int
    orphans: list[str]


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """On Linux, orphans become our children, so that they are seen."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


class _Tree:
    """The descendants that this process gains from now on."""

    def __init__(self) -> None:
        self._self = psutil.Process()
        self._older = set(self._self.children(recursive=True))
        self._seen: set[psutil.Process] = set()

    def sample(self) -> dict[psutil.Process, int]:
        """Resident bytes of each live process."""
        found = set(self._self.children(recursive=True)) - self._older
        self._seen = found | {process for process in self._seen if process.is_running()}
        sizes = {}
        for process in self._seen:
            with suppress(psutil.Error):
                if size := process.memory_info().rss:  # a zombie has none
                    sizes[process] = size
        return sizes

    def end(self, grace_s: float) -> list[str]:
        """Name, kill and reap whatever is still there after `grace_s`."""
        deadline = time.monotonic() + grace_s
        while (alive := self.sample()) and time.monotonic() < deadline:
            time.sleep(_SAMPLE_S)
        names = []
        for process in alive:
            with suppress(psutil.Error):
                names.append(" ".join(Path(word).name for word in process.cmdline()[:3]))
        while self._seen:
            for process in self._seen:
                with suppress(psutil.Error):
                    process.kill()
            gone, _ = psutil.wait_procs(self._seen, timeout=_GRACE_S)
            self.sample()
            if not gone:
                break
        return sorted(names)


def watch(
    argv: list[str], cwd: Path, env: dict[str, str], log: Path, kill_when: Callable[[], bool]
) -> Footprint:
    """Run to the end, or send SIGKILL to the first process alone once `kill_when` holds."""
    tree, clock, peak, ended = _Tree(), TreeClock(), 0, list[float]()
    with _adopting_orphans(), log.open("wb") as output:
        started = time.monotonic()
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env | {"PWD": str(cwd)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

        def wait() -> None:
            child.wait()
            ended.append(time.monotonic())

        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        try:
            while not ended:
                peak = max(peak, sum(tree.sample().values()))
                if kill_when() or time.monotonic() - started > _TIMEOUT_S:
                    child.kill()
                waiter.join(_SAMPLE_S)
        finally:
            orphans = tree.end(_GRACE_S if ended else 0)
            cpu = clock.stop()
    wall = ended[0] - started
    return Footprint(started, wall, cpu, clock.whole, peak / 2**20, child.returncode, orphans)
