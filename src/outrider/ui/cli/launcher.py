"""Making the process fit to run in, however it was started: locale, streams and `uv run`."""

import contextlib
import io
import os
import sys
from pathlib import Path

_TERMINAL = "outrider_terminal"  # an -X option, as a variable would reach the agents' commands


def use_utf8_paths() -> None:
    """dsh reads every path as UTF-8 whatever the locale, so start again in Python's UTF-8 mode."""
    if (encoding := sys.getfilesystemencoding()) != "utf-8":
        options = ["-X", "utf8", "-X", f"{_TERMINAL}={encoding}"]
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])


def terminal_encoding() -> str | None:
    """That of the user's locale, if it is not UTF-8."""
    return str(sys._xoptions.get(_TERMINAL, "")) or None


def prepare_streams() -> None:
    """One that was closed reads as empty, and none fails on a character that it cannot carry."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, Path(os.devnull).open(mode, errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=terminal_encoding(), errors="replace")


def drop_unwritable_output() -> None:
    """Otherwise Python tries again as it exits, complains, and changes the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                stream.close()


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
