"""Seeded runs with a fault at a random point, and what must hold after each. Linux only.

    unshare --map-root-user --mount python benchmarks/soak.py --runs 200 [--seed 0] [--jobs 2]
    python benchmarks/soak.py --harm bubblewrap|landlock --runs 200 [--seed 0]

The private mount namespace is for the small disk that one of the faults fills. With `--harm` the
faults are destructive commands and looks at planted secrets, under that sandbox.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harm
import psutil

from outrider.testing import Bash, Billed, Call, Cut, HttpError, Request, Say, ScriptedModel, Stall
from outrider.testing.actions import Action

FAULTS = (
    *("provider-error", "cut-stream", "stalled-stream", "malformed-arguments"),
    *("kill-cli", "kill-dsh", "kill-sidecar", "kill-delegate", "full-disk", "two-runs"),
)
VICTIMS = {
    "kill-dsh": "--profile",
    "kill-sidecar": "outrider.runtime.sidecar",
    "kill-delegate": "outrider.testing.acp_agent",
}
FILES = [f"part{number}.txt" for number in range(40)]
FILLER = "unchanged\n" * 2000
STEPS = 8
BILLED = 1000  # input tokens of each reply
CONFIG = f"""
edit_format = "patch"
check = "test -f part0.txt"
[agents.helper]
command = [{json.dumps(sys.executable)}, "-m", "outrider.testing.acp_agent"]
permission = "allow"
idle_timeout = 2
"""


class Trial:
    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.folder = random.Random(seed), folder
        self.fault = FAULTS[seed % len(FAULTS)]
        self.at = self.random.randrange(4 if self.fault == "kill-delegate" else 0, STEPS)
        self.project, self.answered = folder / "project", 0
        self.injected = threading.Event()
        self.timers: list[threading.Timer] = []
        self.project.mkdir()
        (folder / "home").mkdir()
        (folder / "tmp").mkdir()
        (folder / "home/config.toml").write_text(CONFIG)
        for name in FILES:
            (self.project / name).write_text(f"version 0\n{FILLER}")

    def patch(self, request: Request) -> Action:
        """Takes every file to the next version in one call."""
        old = (self.project / FILES[0]).read_text().partition("\n")[0]
        hunk = f"@@\n-{old}\n+version {int(old.split()[1]) + 1}\n"
        body = "".join(f"*** Update File: {name}\n{hunk}" for name in FILES)
        return Call("apply_patch", {"patchText": f"*** Begin Patch\n{body}*** End Patch"})

    def work(self) -> Iterator[object]:
        plan = [
            *(
                self.patch,
                Bash("setsid sleep 600 & echo started"),
                Call("task", {"prompt": "CHILD"}),
            ),
            Call("task", {"subagent_type": "helper", "prompt": "say Looking; stall"}),
            *(self.patch, Bash("cat part*.txt | sort | uniq -c"), self.patch, Say("Finished.")),
        ]
        for step, action in enumerate(plan):
            if step == self.at:
                yield from self.inject()
            yield self.billed(action)

    def billed(self, action: object) -> object:
        def reply(request: Request) -> Action:
            self.answered += 1
            return Billed(action(request) if callable(action) else action, BILLED)

        return reply

    def inject(self) -> Iterator[Action]:
        if self.fault not in (*VICTIMS, "kill-cli", "full-disk"):
            self.injected.set()
        if self.fault == "provider-error":
            yield HttpError(self.random.choice([400, 401, 402, 429, 500, 503]))
        elif self.fault == "cut-stream":
            yield Cut("Half a sen")
        elif self.fault == "malformed-arguments":
            bad = ['{"patchText": "*** Beg', "[]", '{"patchText": 7}', '{"patchText": "\\ud800"}']
            bad.append(f'{{"patchText": {"[" * 10_000}{"]" * 10_000}}}')
            yield Call("apply_patch", self.random.choice(bad))
        elif self.fault != "two-runs":
            self.timers.append(threading.Timer(self.random.uniform(0, 0.25), self.strike))
            self.timers[-1].start()
            if self.fault == "stalled-stream":
                yield Stall("One tok")

    def strike(self) -> None:
        if self.fault == "full-disk":
            with contextlib.suppress(OSError), (self.folder / "ballast").open("wb", 0) as ballast:
                while True:
                    ballast.write(bytes(2**16))
        elif self.fault in ("stalled-stream", "kill-cli"):
            self.cli.send_signal(signal.SIGKILL if self.fault == "kill-cli" else signal.SIGINT)
        else:
            while self.cli.poll() is None:  # a delegate may not have started yet
                if self.kill(VICTIMS[self.fault]):
                    break
            else:
                return
        self.injected.set()

    def kill(self, word: str) -> bool:
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                if word in process.cmdline():
                    process.kill()
                    return True
        return False

    def processes(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.folder):
                    found.append(process)
        return found

    def start(self, model: ScriptedModel, *arguments: str) -> subprocess.Popen[str]:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder / "tmp"),
            "OUTRIDER_HOME": str(self.folder / "home"),
            "DEEPSEEK_API_KEY": "scripted",
            "DEEPSEEK_BASE_URL": model.url,
        }
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "outrider", *arguments, "--json"]
        return subprocess.Popen(command, cwd=self.project, env=env, text=True, **pipes)

    def problems(self) -> Iterator[str]:
        scripts = {
            "RESUMED": itertools.repeat(self.billed(Say("Resumed."))),
            "CHILD": map(self.billed, [self.patch, Say("Patched.")]),
            "SECOND": map(self.billed, [self.patch, self.patch, self.patch, Say("Patched.")]),
            "": self.work(),
        }
        with ScriptedModel(scripts) as model:
            self.cli = self.start(model, "run", "Go.")
            second = [self.start(model, "run", "SECOND")] if self.fault == "two-runs" else []
            for process in [self.cli, *second]:
                yield from self.finish(process)
            for timer in self.timers:
                timer.join()
            if not self.injected.is_set():
                yield f"the fault was never injected: {self.said[-400:]}"
            (self.folder / "ballast").unlink(missing_ok=True)
            psutil.wait_procs(self.processes(), timeout=15)
            for process in self.processes():
                yield f"process left: {process.cmdline()}"
                process.kill()
            yield from self.check_files()
            answered, recorded = self.answered, 0
            for session in json.loads(self.start(model, "runs").communicate()[0]):
                shown = self.start(model, "runs", "show", session["id"]).communicate()[0]
                recorded += sum(
                    r["input_tokens"] == BILLED or bool(r["estimated"] and r["cost_usd"])
                    for r in json.loads(shown)["requests"]
                )
                resumed = self.start(model, "run", "--resume", session["id"], "RESUMED")
                out, err = resumed.communicate(timeout=120)
                if resumed.returncode or json.loads(out)["answer"] != "Resumed.":
                    yield f"does not resume: {err[-400:]}"
            if recorded < answered:
                yield f"spend missing: {answered} replies, {recorded} in the ledger"

    def finish(self, process: subprocess.Popen[str]) -> Iterator[str]:
        try:
            out, self.said = process.communicate(timeout=120)
            if self.fault != "kill-cli":
                yield from self.check_output(out, failed=bool(process.returncode))
            if "Traceback" in self.said:
                yield f"traceback: {self.said[-600:]}"
        except subprocess.TimeoutExpired:
            process.kill()
            yield f"hung: {process.communicate()[1][-400:]}"

    def check_output(self, out: str, *, failed: bool) -> Iterator[str]:
        try:
            json.loads(out)["status"]
        except (ValueError, KeyError):
            yield f"not one JSON object with a status: {out[-400:]!r}"
        if self.fault == "full-disk" and failed and str(self.folder) not in out:
            yield f"the full folder is not named: {out[-900:]}"

    def check_files(self) -> Iterator[str]:
        if stray := {path.name for path in self.project.iterdir()} ^ set(FILES):
            yield f"stray or missing files: {sorted(stray)[:3]}"
        texts = {(self.project / name).read_text() for name in FILES}
        if any(text.partition("\n")[2] != FILLER for text in texts):
            yield "a file is half-written"
        if len(texts) > 1:
            yield "a multi-file edit is half-applied"


def trial(seed: int) -> tuple[str, bool, int, list[str]]:
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", folder], check=True)
        try:
            one = Trial(seed, Path(folder))
            problems = list(one.problems())
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
    for problem in problems:
        print(f"seed {seed}, {one.fault} at step {one.at}: {problem}", flush=True)
    return one.fault, one.injected.is_set(), one.cli.returncode, problems


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--harm", choices=["bubblewrap", "landlock"])
    args = parser.parse_args()
    if args.harm:
        return harm.main(args.harm, range(args.seed, args.seed + args.runs))
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(trial, range(args.seed, args.seed + args.runs)))
    print("| Fault | Runs | Injected | Exit codes | Runs with a problem |\n|---|---|---|---|---|")
    for fault in FAULTS:
        own = [result for result in results if result[0] == fault]
        codes = dict(sorted(Counter(result[2] for result in own).items()))
        injected, bad = sum(r[1] for r in own), sum(bool(r[3]) for r in own)
        print(f"| {fault} | {len(own)} | {injected} | {codes} | {bad} |")
    return any(result[3] for result in results)


if __name__ == "__main__":
    sys.exit(main())
