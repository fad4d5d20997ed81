"""`outrider chat` beside pi: launch to a prompt that takes keys, and Enter to the request.

    python benchmarks/chat.py [ROUNDS]

The first run installs pi from npm. Exits 1 unless the launch takes at most half of pi's, and
every kind of Enter at most 40 ms.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pexpect

from outrider.bench.programs import CPU, DEFAULT_ROOT
from outrider.testing import Say, ScriptedModel

LAUNCH, ENTER = 0.5, 0.040
PI = ["@earendil-works/pi-coding-agent@1.12.0", f"node-linux-{CPU}@22.24.0"]
RAW = b"\x1b[?2004h"  # both ask for bracketed paste once they read keys themselves
READY = {"outrider": b"context", "pi": b"scripted"}  # in the status line
READING = 1.0  # seconds between a reply and the next message


def outrider(home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    command = [str(Path(sys.executable).with_name("outrider")), "chat"]
    return command, {"DEEPSEEK_BASE_URL": url, "DEEPSEEK_API_KEY": "none"}


def pi(home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    modules = DEFAULT_ROOT.expanduser() / "pi" / "node_modules"
    cli = modules / "@earendil-works/pi-coding-agent/dist/bundle/cli.js"
    if not cli.exists():
        install = [
            "npm",
            "install",
            "--prefix",
            str(modules.parent),
            "--ignore-scripts",
            "--no-audit",
        ]
        subprocess.run([*install, *PI], check=True, stdout=sys.stderr)
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "none"}
    models = {"providers": {"local": provider | {"models": [{"id": "scripted"}]}}}
    (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
    (home / ".pi/agent/models.json").write_text(json.dumps(models))
    command = [str(modules / f"node-linux-{CPU}/bin/node"), str(cli), "--model", "local/scripted"]
    return command, {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}


def session(name: str, folder: Path) -> list[float]:
    """Seconds to a typed word on the screen, and from Enter to the first and a later request."""
    home, project = folder / name, folder / "project"
    project.mkdir(exist_ok=True)
    with ScriptedModel([Say("Walrus."), Say("Narwhal.")]) as model:
        command, own = {"outrider": outrider, "pi": pi}[name](home, model.url)
        env = {"HOME": str(home), "PATH": os.environ["PATH"], "TERM": "xterm-256color", **own}
        env |= {"LANG": "C.UTF-8", "NO_PROXY": "127.0.0.1"}
        home.mkdir(exist_ok=True)
        began = time.monotonic()
        with pexpect.spawn(command[0], command[1:], cwd=project, env=env, timeout=60) as terminal:
            terminal.delaybeforesend = terminal.delayafterread = None
            terminal.expect_exact(RAW)  # so the kernel's own echo is not taken for the program's
            terminal.send("ø".encode())
            terminal.expect_exact("ø".encode())
            times = [time.monotonic() - began]
            if READY[name] not in terminal.before:
                terminal.expect_exact(READY[name])
            for number, answer in enumerate((b"Walrus", b"Narwhal")):
                terminal.send("Say hello.")
                terminal.expect(pexpect.TIMEOUT, timeout=READING)
                pressed = time.monotonic()
                terminal.send("\r")
                terminal.expect_exact(answer)
                times.append(model.steps[number].received - pressed)
            terminal.expect(pexpect.TIMEOUT, timeout=0.3)
            terminal.sendeof()
            terminal.expect(pexpect.EOF)
    return times


def main(rounds: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        # Interleaved, and without the first round, which fills the caches.
        runs = [[session(name, Path(folder)) for name in READY] for _ in range(rounds + 1)][1:]
    ours, theirs = ([median(run[arm][n] for run in runs) for n in range(3)] for arm in (0, 1))
    labels = (
        "Launch to a prompt that takes keys",
        "Enter to the first request",
        "Enter to a later one",
    )
    for label, mine, other in zip(labels, ours, theirs, strict=True):
        print(f"{label}: {mine * 1000:.0f} ms, pi {other * 1000:.0f} ms, {mine / other:.2f}×")
    return int(ours[0] > LAUNCH * theirs[0] or max(ours[1:]) > ENTER)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 5))
