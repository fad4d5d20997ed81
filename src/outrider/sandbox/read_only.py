"""Making a command read-only when another program, not `process.spawn`, will start it."""

import os
import sys

from outrider.sandbox import bubblewrap, landlock, seatbelt
from outrider.sandbox.backend import backend


def prefix() -> list[str]:
    """The words that go before the command. It keeps its descriptors and its environment."""
    match backend():
        case "bubblewrap":
            return [str(bubblewrap.program(os.environ.get("PATH"))), *bubblewrap.common(), "--"]
        case "seatbelt":
            return seatbelt.prefix([], [])
    return [sys.executable, "-I", "-B", "-m", __name__]


if __name__ == "__main__":
    from outrider.sandbox.supervisor import become

    become(sys.argv[1:], dict(os.environ), "/", landlock.ruleset([], []))
