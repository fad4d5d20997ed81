"""Starting a dsh of our own, in our own home. `outrider run` waits for these imports."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from pathlib import Path
from typing import IO, Any

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.paths import home
from outrider.core.models.credentials import key_in, saved_keys

PLUGIN = Path(__file__).with_name("plugin")
PROFILE = "outrider"
NO_KEY = "OUTRIDER_NO_KEY"  # dsh wants a key even for a server that takes none
_MANIFEST = {"name": "outrider-profile", "private": True, "dsh": {"profile": {"bundles": []}}}


def dsh_home() -> Path:
    return home() / "dsh"


def executable() -> Path:
    from deepseek_harness_runtime import bundled_runtime_path  # the sidecar seldom needs it

    try:
        return Path(bundled_runtime_path())
    except FileNotFoundError as error:
        raise UsageError(
            "The dsh runtime is missing or does not support this platform. Reinstall Outrider on "
            "Linux (glibc 2.28 or later) or macOS 14 or later; on Windows, use WSL."
        ) from error


def environment() -> dict[str, str]:
    """Ours, less any settings meant for the user's own dsh, and with telemetry off."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("DSH_", "NODE_OPTIONS"))}
    if server := os.environ.get("DEEPSEEK_BASE_URL"):  # the key is that server's, so it goes there
        searches = f"{server.rstrip('/').removesuffix('/v1')}/v1"
        inherited.setdefault("DEEPSEEK_SEARCH_BASE_URL", searches)
    return inherited | {
        "DSH_HOME": str(dsh_home()),
        "DSH_TELEMETRY_DISABLED": "1",
        "OUTRIDER_HOME": str(home()),
        NO_KEY: "none",
    }


def write_once(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, text.encode())


def headless_environment() -> dict[str, str]:
    keys = {variable: key_in(variable) for variable in saved_keys()}
    node = {
        "NODE_COMPILE_CACHE": str(dsh_home() / "compiled"),  # where no agent can write to it
        "NODE_OPTIONS": "--max-semi-space-size=8",  # MB; more takes memory and saves no time
    }
    return environment() | keys | node


class Headless:
    """A dsh whose bridge talks on `sidecar`. It exits when that socket closes.

    It does a third of its start-up before it reads its patch. That comes through a pipe, so dsh
    can be started before the settings have been read. It also exits if the pipe closes empty.
    """

    def __init__(self, sidecar: socket.socket, log: IO[bytes]) -> None:
        self.environment = headless_environment()
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_once(dsh_home() / "profiles" / PROFILE / "package.json", json.dumps(_MANIFEST))
        reading, writing = os.pipe()
        self._patch = os.fdopen(writing, "wb")
        try:
            self.process = subprocess.Popen(
                [executable(), "--profile", PROFILE, "--patch", f"/dev/fd/{reading}"],
                cwd=dsh_home(),  # dsh reads `.env` from there, and a repository's is not trusted
                env=self.environment,
                stdin=sidecar.fileno(),
                stdout=log,
                stderr=log,
                pass_fds=[reading],
                start_new_session=True,  # Ctrl-C is for the client, which stops the turn in order
            )
        except BaseException:
            self._patch.close()
            raise
        finally:
            os.close(reading)

    def compose(self, patch: list[dict[str, Any]]) -> None:
        """From a thread, as a provider with many models can fill the pipe."""

        def send() -> None:
            with contextlib.suppress(BrokenPipeError), self._patch:
                self._patch.write(json.dumps(patch, ensure_ascii=False).encode())

        threading.Thread(target=send, daemon=True).start()

    def discard(self) -> None:
        """In place of `compose`."""
        self.process.kill()
        self.process.wait()
        self._patch.close()
