"""Choosing the mechanism that confines processes on this machine."""

import os
import sys
from functools import cache

from outrider.base.errors import UsageError
from outrider.workspace.sandbox import bubblewrap, landlock, seatbelt

_NEEDS = {
    "bubblewrap": "install bubblewrap (`apt install bubblewrap`) and allow user namespaces",
    "landlock": "use Linux 5.19 or newer with Landlock enabled",
    "seatbelt": "use macOS with /usr/bin/sandbox-exec",
}


def backend() -> str:
    """The best usable of bubblewrap, landlock and seatbelt, or the one in `OUTRIDER_SANDBOX`."""
    return _choose(os.environ.get("OUTRIDER_SANDBOX", "").strip().lower(), os.environ.get("PATH"))


@cache
def _choose(forced: str, search_path: str | None) -> str:
    probes = {
        "bubblewrap": lambda: bubblewrap.program(search_path) is not None,
        "landlock": landlock.usable,
        "seatbelt": seatbelt.usable,
    }
    native = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]
    if forced and forced not in native:
        raise UsageError(f"OUTRIDER_SANDBOX is {forced!r}. Unset it, or use {' or '.join(native)}.")
    candidates = [forced] if forced else native
    for name in candidates:
        if probes[name]():
            return name
    if forced:
        raise UsageError(
            f"OUTRIDER_SANDBOX asks for {forced}, which does not work here. "
            f"Unset it, or {_NEEDS[forced]}."
        )
    raise UsageError(
        f"No sandbox works here, so commands cannot be confined: "
        f"{', or '.join(_NEEDS[name] for name in candidates)}. "
        "Inside a disposable container, `--permission full-access` runs without one."
    )
