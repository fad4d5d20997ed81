"""Turns in a large repository, beside another installed version of Outrider.

    python benchmarks/large_repository.py OTHER/.venv/bin/python [--files 50000] [--turns 9]

Both stay warm and take their turns in alternation, each in a clone of its own.
"""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from outrider.testing import Bash, Edit, Read, Say, ScriptedModel

DRIVER = """
import sys
from outrider import Outrider
with Outrider(".") as outrider:
    session = None
    for line in sys.stdin:
        result = outrider.run("Move the port.", resume=session, check="grep -q port app.ini")
        session = result.session_id
        print(result.status, flush=True)
"""


def make_repository(folder: Path, files: int) -> None:
    """Packed, as after a clone."""
    contents = {f"p{n % 97}/m{n % 31}/f{n}.py": f"value_{n} = {n}\n" * 20 for n in range(files)}
    contents |= {"app.ini": "port=0\n", ".gitignore": ".env\nnode_modules/\n"}
    stream = "commit refs/heads/main\ncommitter t <t@example.invalid> 0 +0000\ndata 0\n"
    stream += "".join(
        f"M 644 inline {n}\ndata {len(text)}\n{text}\n" for n, text in contents.items()
    )
    subprocess.run(["git", "init", "-qb", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=folder, check=True)
    (folder / "node_modules/a").mkdir(parents=True)
    (folder / "node_modules/a/index.js").touch()
    (folder / ".env").write_text("DEBUG=1\n")


@contextlib.contextmanager
def version(python: str, folder: Path) -> Iterator[Callable[[], tuple[float, float]]]:
    """Gives a function that takes a turn: its milliseconds, and those that its edit took."""
    script = itertools.chain.from_iterable(
        (Read("app.ini"), Edit("app.ini", f"port={n}\n", f"port={n + 1}\n"), Bash("ls"), Say("Ok."))
        for n in itertools.count()
    )
    with ScriptedModel(script, folder / "project") as model:
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DEEPSEEK_API_KEY": "scripted"}
        env["DEEPSEEK_BASE_URL"] = model.url
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [python, "-c", DRIVER]
        with subprocess.Popen(command, cwd=folder / "project", env=env, **pipes) as driver:

            def turn() -> tuple[float, float]:
                began = time.monotonic()
                os.write(driver.stdin.fileno(), b"\n")
                assert driver.stdout.readline() == b"verified\n"
                edit, following = model.requests[-3:-1]
                return 1000 * (time.monotonic() - began), 1000 * (
                    following.received - edit.answered
                )

            yield turn


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("other")
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--turns", type=int, default=9)
    args = parser.parse_args()
    pythons = {"this": sys.executable, "other": args.other}
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        for label in pythons:
            make_repository(Path(name, label, "project"), args.files)
        time.sleep(1)  # git does not trust the times of files as young as its index
        for label in pythons:
            subprocess.run(
                ["git", "update-index", "-q", "--refresh", "--force-write-index"],
                cwd=Path(name, label, "project"),
                check=True,
            )
        turns = {k: stack.enter_context(version(v, Path(name, k))) for k, v in pythons.items()}
        rounds = [{label: turn() for label, turn in turns.items()} for _ in range(args.turns + 1)]
    print(f"| {args.files:,} files, ms | This | Other |\n|---|---|---|")
    for title, figure in {
        "The first write waits": lambda label: rounds[0][label][1],
        "First turn, with start-up": lambda label: rounds[0][label][0],
        "Later turn, median": lambda label: median(taken[label][0] for taken in rounds[1:]),
    }.items():
        print(f"| {title} | {figure('this'):,.0f} | {figure('other'):,.0f} |")


if __name__ == "__main__":
    main()
