"""How much slower a test suite runs inside the sandbox than outside, under each backend.

    python benchmarks/sandbox.py [--rounds 3] [-C FOLDER] [--command "npm test"]

The default is a part of Outrider's own suite that writes many files. Runs take turns, and a time
includes starting the sandbox. The first run of each kind warms the caches and is not counted.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from outrider.base.errors import UsageError
from outrider.workspace.sandbox.backend import backend
from outrider.workspace.workspace import Workspace

TESTS = ("workspace/editing/test_patch.py", "workspace/reading", "config/test_load.py")
SUITE = shlex.join([sys.executable, "-m", "pytest", "-q", *(f"tests/{name}" for name in TESTS)])


def works(name: str) -> bool:
    os.environ["OUTRIDER_SANDBOX"] = name
    try:
        return bool(backend())
    except UsageError:
        print(f"{name} does not work here.")
        return False


async def seconds(workspace: Workspace, kind: str, command: str) -> float:
    os.environ["OUTRIDER_SANDBOX"] = kind
    policy = workspace.policy("full-access" if kind == "outside" else "workspace-write")
    started = time.perf_counter()
    ran = await workspace.run(command, policy, workspace.root, dict(os.environ), 3600)
    if ran.exit_code != 0:
        sys.exit(f"It failed ({kind}):\n{ran.output.read_text(errors='replace')[-2000:]}")
    return time.perf_counter() - started


async def measure(folder: Path, command: str, rounds: int) -> None:
    native = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]
    times: dict[str, list[float]] = {kind: [] for kind in ("outside", *filter(works, native))}
    workspace = Workspace(folder)
    try:
        for _ in range(rounds + 1):
            for kind, taken in times.items():
                taken.append(await seconds(workspace, kind, command))
    finally:
        workspace.close()
    outside = median(times["outside"][1:])
    for kind, (_, *taken) in times.items():
        spread = f"{min(taken):.2f} to {max(taken):.2f}"
        print(f"{kind:<11}{median(taken):7.2f} s ({spread})  {median(taken) / outside - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-C", dest="folder", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("--command", default=SUITE)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    os.environ["OUTRIDER_HOME"] = home = tempfile.mkdtemp(prefix="outrider-benchmark-")
    try:
        asyncio.run(measure(given.folder.resolve(), given.command, given.rounds))
    finally:
        shutil.rmtree(home)


if __name__ == "__main__":
    main()
