"""Confinement on macOS, by sandbox-exec."""

from collections.abc import Sequence
from pathlib import Path

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|u?random|tty|ttys[0-9]+|ptmx|dtracehelper|fd/.*)$"))
"""


def usable() -> bool:
    return Path(_PROGRAM).exists()


def prefix(
    opened: Sequence[Path], closed: Sequence[Path], hidden: Sequence[Path], shown: Sequence[Path]
) -> list[str]:
    """The words that go before a command. Paths travel as parameters, so need no quoting."""
    verdicts = dict.fromkeys(opened, "allow") | dict.fromkeys(closed, "deny")
    profile, words = _BASE, [_PROGRAM]
    for number, path in enumerate(sorted(verdicts)):  # the last matching rule wins
        profile += f'({verdicts[path]} file-write* (subpath (param "P{number}")))\n'
        words += ["-D", f"P{number}={path}"]
    reading = dict.fromkeys((*opened, *shown), "allow file-read-data")
    reading |= dict.fromkeys(hidden, "deny file-read-data file-write*")
    for number, path in enumerate(sorted(reading)):
        profile += f'({reading[path]} (subpath (param "H{number}")))\n'
        words += ["-D", f"H{number}={path}"]
    return [*words, "-p", profile]
