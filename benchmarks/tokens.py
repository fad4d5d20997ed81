"""Each role's first request, and what solo mode costs beside the default mode.

    python benchmarks/tokens.py

It runs the tests' scenarios on the real dsh and a scripted model. Counts differ by a few tokens
between runs, because paths and ids do.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import pytest
from features.commands.test_role_choice import MODELS, first_requests
from features.solo.test_solo import five_noisy_rounds
from world import World

from outrider.bench.overhead.tokens import UNIT, count


@contextmanager
def new_world() -> Iterator[World]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        world = World(folder, stack.enter_context(pytest.MonkeyPatch.context()), stack)
        stack.callback(world.restart)
        yield world


def main() -> None:
    with new_world() as world:
        sizes = {key: count(*request.prompt) for key, request in first_requests(world).items()}
    print(f"In {UNIT}.\n\n{'First request':20}{MODELS[0]:>16}{'dearest family':>16}")
    for role in dict.fromkeys(role for role, _ in sizes):
        dearest = max(sizes[role, model] for model in MODELS)
        print(f"{role:20}{sizes[role, MODELS[0]]:16,}{dearest:16,}")
    with new_world() as world:
        rounds = five_noisy_rounds(world)
    print(f"\n{'Five noisy rounds':20}{'lead, at the end':>16}{'whole tree':>16}")
    for mode, (lead, tree) in rounds.items():
        print(f"{mode:20}{lead:16,}{tree:16,}")


if __name__ == "__main__":
    main()
