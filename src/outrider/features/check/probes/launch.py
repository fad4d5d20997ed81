"""Starts `go test`, `cargo test` or `node --test` with the options that make it report."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def go(arguments: list[str], report: str, only: list[str]) -> list[str]:
    names = {test.partition("::")[2].partition("/")[0] for test in only}
    narrowed = [f"-run=^({'|'.join(sorted(names))})$"] if names and all(names) else []
    at = arguments.index("test") + 1
    rest = [word for word in arguments[at:] if word != "-failfast"]
    return [*arguments[:at], "-json", *narrowed, *rest]


def cargo(arguments: list[str], report: str, only: list[str]) -> list[str]:
    at = arguments.index("test") + 1
    kept = [w for w in arguments[at:] if w not in ("-q", "--quiet", "--no-fail-fast")]
    # A filter matches any part of a name. A documentation test's name begins with its file.
    names = {test.partition("::")[2].partition(" ")[0] for test in only}
    takes_value = ("-p", "--package", "--features", "-F", "--exclude", "--test", "--manifest-path")
    pairs = zip(["", *kept], kept)  # noqa: B905 (one is longer)
    filtered = any(word[:1] != "-" and last not in takes_value for last, word in pairs)
    if names and all(names) and not filtered:  # filters add up, so ours would widen its own
        kept += [*["--"] * ("--" not in kept), *sorted(names)]
    return [*(w for w in arguments[:at] if w != "-q"), "--no-fail-fast", *kept]


def node(arguments: list[str], report: str, only: list[str]) -> list[str]:
    def count(option: str) -> int:
        return sum(word.partition("=")[0] == option for word in arguments)

    ours = [f"--test-reporter={Path(__file__).with_name('node-test.cjs')}"]
    ours += [f"--test-reporter-destination={report}"]
    ours += [] if count("--test-reporter") else ["--test-reporter=spec"]
    ours += [] if count("--test-reporter-destination") else ["--test-reporter-destination=stdout"]
    return [*ours, *(word for word in arguments if word != "--watch")]


def _runs_a_script(arguments: tuple[str, ...]) -> bool:
    """As `node cli.js --test`, where the option is the script's."""
    early = ("node", *arguments[: arguments.index("--test")])
    takes_file = ("-r", "--require", "--import", "--loader", "--env-file")
    return any(Path(w).is_file() and early[i] not in takes_file for i, w in enumerate(early[1:]))


def main(name: str, program: str, *given: str) -> int:
    if name == "node" and _runs_a_script(given):
        os.execv(program, [program, *given])
    suffix = ".lines" if name == "node" else f".{name}"
    descriptor, report = tempfile.mkstemp(suffix, dir=os.environ.pop("OUTRIDER_REPORTS"))
    wanted = os.environ.get("OUTRIDER_ONLY")
    only = json.loads(Path(wanted).read_bytes()) if wanted else []
    command = [program, *{"go": go, "cargo": cargo, "node": node}[name](list(given), report, only)]
    if name == "node":
        os.execve(program, command, {**os.environ, "OUTRIDER_NODE_TEST": str(Path(report).parent)})
    errors = subprocess.STDOUT if name == "cargo" else None  # it names each test program there
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
        for line in process.stdout or ():
            os.write(descriptor, line)
            if name == "go" and "-json" not in given and re.match(rb'\{"(Time|ImportPath)"', line):
                line = json.loads(line).get("Output", "").encode()
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
