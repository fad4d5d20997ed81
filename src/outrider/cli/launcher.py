"""Undoing what `uv run` does to the environment."""

import os
import sys
from pathlib import Path


def leave_own_environment() -> None:
    """`uv run outrider` activates Outrider's environment, but agents need the project's `python`.

    Where Outrider is a dependency of the project itself, that environment is the right one.
    """
    if "UV_RUN_RECURSION_DEPTH" not in os.environ:
        return
    import psutil

    checkout = Path(sys.prefix).parent / "src" / "outrider"
    parent = psutil.Process().parent()
    if parent and parent.name() == "uv" and checkout.is_dir():
        own = str(Path(sys.prefix, "bin"))
        os.environ["PATH"] = os.pathsep.join(sorted(os.get_exec_path(), key=own.__eq__))
        os.environ.pop("VIRTUAL_ENV", None)
