"""Time from `Delegates.run` to opencode's first model request, on a fresh and a warm process.

    python benchmarks/delegation.py [ROUNDS]

Needs the programs that the tests use. Exits 1 unless warm takes at most a tenth of fresh.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from peers import opencode

from outrider.config.schema import AgentSettings
from outrider.features.delegation.pool import Delegates
from outrider.testing import ScriptedModel

TARGET = 0.1


async def first_request(
    delegates: Delegates, settings: AgentSettings, model: ScriptedModel, repo: Path
) -> float:
    before, started = len(model.steps), time.monotonic()
    outcome = await delegates.run("opencode", settings, "Say hello.", repo)
    if outcome.failure:
        raise SystemExit(outcome.failure.message)
    return model.steps[before].received - started


async def measure(version: int, rounds: int, folder: Path) -> tuple[float, float]:
    """Median seconds for the first and the second delegation of a process."""
    repo, pairs = folder / "repo", []
    repo.mkdir(exist_ok=True)
    with ScriptedModel() as model:
        settings = opencode(version, folder / f"home{version}", model.url)
        for _ in range(rounds + 1):
            async with Delegates() as delegates:
                pairs.append([await first_request(delegates, settings, model, repo) for _ in "12"])
    # The first round also creates opencode's database and imports the ACP library.
    fresh, warm = zip(*pairs[1:], strict=True)
    return median(fresh), median(warm)


def main(rounds: int) -> int:
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OUTRIDER_HOME"] = str(Path(folder, "outrider"))
        for version in (2, 1):
            fresh, warm = asyncio.run(measure(version, rounds, Path(folder)))
            ratios.append(warm / fresh)
            print(f"opencode {version}: fresh {fresh:.2f} s, warm {warm:.3f} s, {ratios[-1]:.3f}×")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 5))
