"""Times an attempt's copy of a project with installed packages, and measures its disk use.

    ./uv run python benchmarks/copies.py [--files 5000]

The project is generated, with a virtual environment and a node_modules of 300 packages each.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from outrider.workspace.copies.berth import Berth
from outrider.workspace.workspace import Workspace

PACKAGES, FILES_EACH, ROUNDS = 300, 20, 5


def generate(root, count):
    files = {f"src/part{n // 50}/module{n}.py": f"VALUE_{n} = {n}\n" * 200 for n in range(count)}
    files |= {".gitignore": ".venv/\nnode_modules/\n", ".venv/pyvenv.cfg": ""}
    for folder in (".venv/lib/python3.11/site-packages", "node_modules"):
        names = (f"{folder}/package{p}/file{f}" for p in range(PACKAGES) for f in range(FILES_EACH))
        files |= dict.fromkeys(names, "installed\n" * 400)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(
            ["git", *identity, "-c", "maintenance.auto=false", *step], cwd=root, check=True
        )


def megabytes(folder):
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6


async def measure(root):
    source, began, seconds = Workspace(root), time.monotonic(), []
    tree = (await source.snapshots.keep()).tree
    print(f"First snapshot, once for all attempts: {time.monotonic() - began:.2f} s")
    for _ in range(ROUNDS):
        began = time.monotonic()
        copy = await Berth.of(source, tree)
        seconds.append(time.monotonic() - began)
        await copy.snapshots.keep()  # as its session does while the model thinks
        size, kept = megabytes(copy.nest), megabytes(root.parent / "home")
        copy.close()
    print(f"A copy: median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s")
    print(f"Disk: {size:.1f} MB, and {kept - megabytes(root.parent / 'home'):.1f} MB of snapshots")
    print(f"The project: {megabytes(root):.1f} MB, of which src/ {megabytes(root / 'src'):.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=5000)
    with tempfile.TemporaryDirectory() as made:
        os.environ["OUTRIDER_HOME"] = str(Path(made, "home"))
        generate(Path(made, "project"), parser.parse_args().files)
        asyncio.run(measure(Path(made, "project").resolve()))


if __name__ == "__main__":
    main()
