"""Each feature at a usual size and at ten times it, through each interface. Linux only.

    python benchmarks/wide.py [--cases verdict,undo] [--through cli,api,acp,chat,web]

`--cases` also takes `basics` and `features`, for all of that file in cases/. `--size` picks one
size. `--cpu` adds the CPU time of all processes, which holds on a busy machine too. A gap runs
from the end of a reply to the next request, so it includes the tool's own work.
"""

import argparse
import contextlib
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cases import basics, features
from cases.interfaces import INTERFACES, Interface, Open, Unavailable
from cases.timing import Figures
from world import World

from outrider.base.folders import remove_tree
from outrider.bench.overhead.cpu import TreeClock

CASES = basics.CASES | features.CASES
GROUPS = {"basics": basics.CASES, "features": features.CASES}
SIZES = {"both": slice(None), "usual": slice(1), "large": slice(-1, None)}


@contextlib.contextmanager
def new_world(root: Path) -> Iterator[World]:
    """Always at one path, so that the caches of the first home serve every later one."""
    folder, warm = root / "world", root / "warm"
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        stack.callback(remove_tree, folder)
        world = World(folder, patch, stack)
        stack.callback(world.restart)
        world.serve([])
        if warm.exists():
            shutil.copytree(warm, world.home, symlinks=True, dirs_exist_ok=True)
        else:
            world.cli("run", "Fill the caches of a new home.").check_returncode()
            used = shutil.ignore_patterns("outrider.db*", "sessions", "snapshots")
            shutil.copytree(world.home, warm, symlinks=True, ignore=used)
        yield world


def measure(
    root: Path, case: Callable[..., Figures], through: Interface, size: int, cpu: bool
) -> Figures:
    seconds = []

    @contextlib.contextmanager
    def counted(world: World) -> Iterator[Open]:
        clock = TreeClock()
        with through(world) as session:
            yield session
        seconds.append(clock.stop())

    with new_world(root) as world:
        figures = case(world, counted if cpu else through, size)
    return figures | ({"CPU, ms": 1000 * sum(seconds)} if cpu else {})


def names(known: list[str]) -> Callable[[str], list[str]]:
    def split(text: str) -> list[str]:
        chosen = [name for word in text.split(",") for name in GROUPS.get(word, [word])]
        if not set(chosen) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}")
        return chosen

    return split


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=names([*CASES]), default=[*CASES])
    parser.add_argument("--through", type=names([*INTERFACES]), default=[*INTERFACES])
    parser.add_argument("--size", choices=SIZES, default="both")
    parser.add_argument("--cpu", action="store_true")
    options, failed, spent = parser.parse_args(), [], []

    def attempt(name: str, interface: str, size: int) -> Figures:
        try:
            return measure(root, CASES[name][0], INTERFACES[interface], size, options.cpu)
        except Unavailable:
            return {}
        except Exception:  # the other figures are still worth having
            traceback.print_exc()
            failed.append(f"{name} through {interface} at {size}")
            return {}

    print(f"| Case | Figure | {' | '.join(options.through)} |")
    print("|---" * (2 + len(options.through)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for name in options.cases:
            began, (_, every, unit) = time.monotonic(), CASES[name]
            sizes = every[SIZES[options.size]]
            columns = [[attempt(name, each, size) for size in sizes] for each in options.through]
            title = f"{name}: {' / '.join(f'{size:,}' for size in sizes)} {unit}"
            for figure in dict.fromkeys(f for runs in columns for run in runs for f in run):
                cells = (
                    " / ".join(f"{run[figure]:,.0f}" if run else "-" for run in runs)
                    for runs in columns
                )
                print(f"| {title} | {figure} | {' | '.join(cells)} |", flush=True)
                title = ""
            spent.append(f"{name} {time.monotonic() - began:.0f} s")
    print(f"\nMeasuring took: {', '.join(spent)}.", file=sys.stderr)
    if failed:
        print(f"Failed: {'; '.join(failed)}.", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
