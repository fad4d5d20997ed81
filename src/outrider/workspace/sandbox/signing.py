"""Lets git sign with gpg, whose secret keys stay closed and whose agent stays outside."""

import asyncio
import os
import subprocess
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from outrider.workspace.sandbox.home import Mirror

# Each service, with its usual socket and the one that hands out no secret key.
_SERVICES = (
    ("gpg-agent", "agent-socket", "agent-extra-socket"),
    ("keyboxd", "keyboxd-socket", "keyboxd-socket"),
)


async def gpg_variables(folder: Path, hidden: Collection[Path]) -> dict[str, str]:
    """gpg fails unless it can lock its folder, so `folder` stands in for the user's."""
    if not any(path.name == "private-keys-v1.d" for path in hidden):
        return {}
    if "homedir" not in (places := await _places()):
        return {}
    theirs = Path(places["homedir"])
    sockets = (places[usual] for _, usual, _ in _SERVICES if usual in places)
    pointers = {theirs / Path(path).name: f"%Assuan%\nsocket={path}\n" for path in sockets}
    await asyncio.to_thread(Mirror(theirs, folder, hidden, pointers).build)
    return {"GNUPGHOME": str(folder)}


async def signing_socket(path: str, workspace: Path) -> str | None:
    """What to use for a socket of the user's gpg, if they sign their commits. It is started too."""
    places = await _places()
    for service, usual, safe in _SERVICES:
        if path == places.get(usual) and await start(service, workspace):
            return places.get(safe)
    return None


async def start(service: str, workspace: Path) -> bool:
    """Only if the user signs commits. One that gpg started in the sandbox would have no key."""
    setting = ["git", "config", "--type=bool", "--get-regexp", r"^(commit|tag)\.gpgsign$"]
    if signs := " true" in await _output(setting, workspace):
        await _output(["gpgconf", "--launch", service])
    return signs


async def _places() -> dict[str, str]:
    listed = (
        line.partition(":") for line in (await _output(["gpgconf", "--list-dirs"])).split("\n")
    )
    return {name: unquote(value) for name, _, value in listed}


async def _output(command: list[str], cwd: Path = Path("/")) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        ran = await asyncio.to_thread(
            subprocess.run, command, cwd=cwd, input=b"", capture_output=True, timeout=10
        )
        return os.fsdecode(ran.stdout)
    return ""
