"""Starting dsh's web UI in our own home."""

import collections
import contextlib
import hashlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from outrider.base.errors import OutriderError, UsageError
from outrider.config.schema import Config, Provider
from outrider.core.models.credentials import saved_keys
from outrider.core.models.default import (
    default_route,
    in_use,
    named_providers,
    session_offers,
    usable,
)
from outrider.core.models.providers import DEEPSEEK_KEY
from outrider.core.store.history import ATTEMPT
from outrider.hosts.dsh import bundle
from outrider.hosts.dsh.launch import dsh_home, environment, executable, write_once
from outrider.hosts.dsh.rows import Row, dsh, idle_limits, provider_rows
from outrider.workspace.redact import redact

PORT = 3180  # the same one each time keeps the browser's cookie and settings
LAUNCH = "OUTRIDER_WEB_LAUNCH"  # tells the sidecar the folder and the flags
GRACE = 8  # seconds for dsh to end by itself
_REPAIR = "Send a message to try again. If that fails too, run `outrider doctor`."
_OFF = (
    "session-log-deepseek",
    "plugin-package-inventory-deepseek",
    "session-telemetry-otel",
    "session-title-llm",
    "client-hmr",  # holds a connection for each tab, until the browser has none left
    "office-to-pdf",  # needs a download that the wheel lacks
)
# Written once, to the file where dsh keeps what the user changes in Settings.
_FIRST_SETTINGS = """\
- id: ui-settings-general
  config:
    welcomeNoticeVersion: "2026-09-28.1"
- id: agent-preset-registry
  config:
    default: opencode-omo
"""


class WebServer:
    """dsh's output is read to its end, so that dsh never blocks on it."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self._process, self._url = process, ""
        self._said: collections.deque[str] = collections.deque(maxlen=20)
        self._started = threading.Event()
        threading.Thread(target=self._read, args=[process.stdout], daemon=True).start()

    def _read(self, output: IO[str]) -> None:
        for line in output:
            if found := re.match(r"dsh web: (http\S+)", line):
                self._url = found[1]
                self._started.set()
                continue
            self._said.append(line)
            if os.environ.get("OUTRIDER_DEBUG") or line.startswith("outrider: "):
                sys.stderr.write(redact(line))
        self._started.set()

    def url(self) -> str:
        """Waits until it serves. The fragment makes the page open a chat in the project."""
        self._started.wait()
        if not self._url:
            raise self._failure("did not start")
        return f"{self._url}#outrider"

    def wait(self) -> None:
        if self._process.wait():
            raise self._failure("stopped unexpectedly")

    def _failure(self, what: str) -> OutriderError:
        said = redact("".join(self._said))[-1500:]
        return OutriderError(f"dsh {what}. Run `outrider doctor`, then try again.\n{said}".strip())


@contextlib.contextmanager
def serve(
    directory: Path, config: Config, flags: Mapping[str, Any], port: int | None
) -> Iterator[WebServer]:
    """dsh ends when its stdin closes and the sidecar ends with dsh, so neither outlives us."""
    launch = json.dumps({"directory": str(directory), "flags": flags})
    providers = _providers(config)
    bridge = {"command": bundle.SIDECAR, "repair": _REPAIR, "idle": idle_limits(providers)}
    package = bundle.lay_out(bundle.files(bridge, providers, web=True), dsh_home() / "packages")
    write_once(dsh_home() / "profiles/web/cordis.patch.yml", _FIRST_SETTINGS)
    patches = [package / "cordis.patch.yml", _write_patch(_patch(directory, config, providers))]
    command = [executable(), "web", *(part for patch in patches for part in ("--patch", patch))]
    permission = config.permission.replace("full-access", "danger-full-access")
    process = subprocess.Popen(
        [*command, "--no-open", "--port", str(_port(port))],
        cwd=dsh_home(),  # dsh reads `.env` from its directory, and a repository's is not trusted
        env=environment() | {LAUNCH: launch, "DSH_PERMISSION_MODE": permission},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    assert process.stdin
    try:
        yield WebServer(process)
    finally:
        process.stdin.close()
        try:
            process.wait(GRACE)
        except subprocess.TimeoutExpired:
            process.kill()


def page_keeps_providers(config: Config) -> bool:
    """Whether they were set up in dsh's Settings, and Outrider's own settings name none."""
    own = dsh_home() / "profiles/web/cordis.patch.yml"
    in_page = own.exists() and "llm-pi-ai" in own.read_text("utf-8", "replace")
    return in_page and not config.providers and not named_providers(config)


def _providers(config: Config) -> dict[str, Provider]:
    """What the model picker lists.

    Any at all take the providers out of the hands of dsh's Settings, so a key that merely sits in
    the environment is no reason to list one.
    """
    chosen = in_use(config)
    if page_keeps_providers(config) or not (chosen or saved_keys().keys() - {DEEPSEEK_KEY}):
        return {}
    return chosen | {each.name: each.table for each in usable(config)}


def _patch(
    directory: Path, config: Config, providers: Mapping[str, Provider]
) -> list[dict[str, Any]]:
    """dsh's Settings cannot edit a row that is set here, so only what was asked for is."""
    script = Path(__file__).with_name("plugin") / "launched.mjs"
    launched = Row(
        "outrider-launched", str(script), {"directory": str(directory), "attempt": ATTEMPT}
    )
    patch: list[dict[str, Any]] = [{"id": row, "disabled": True} for row in _OFF]
    patch.append({"insert": [launched.entry()]})
    if config.mode != Config().mode:
        patch.append({"id": "agent-preset-registry", "config": {"default": config.mode}})
    if config.max_parallel > Config().max_parallel:  # dsh's own limits are 8 agents and 10 calls
        rows = [
            dsh("subagent", maxActiveSubagents=1000),
            dsh("agent-loop", agents=[], maxParallelToolCalls=1000),
        ]
        patch += ({"id": row.id, "config": row.config} for row in rows)
    if providers:
        patch.append({"id": "llm-pi-ai", "config": {"providers": provider_rows(providers)}})
        patch.append({"id": "ui-settings-models", "config": {"credentialOnboarding": False}})
    if providers or config.model:
        route = default_route(config, session_offers(config))
        chosen = {"provider": route.provider, "model": route.model}
        patch.append({"id": "agent-default-model", "config": chosen})
    return patch


def _port(wanted: int | None) -> int:
    if wanted is not None and not 0 <= wanted <= 65535:
        raise UsageError("--port must be from 1 to 65535, or 0 for any free port.")
    port = PORT if wanted is None else wanted
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        if wanted is None:
            return 0
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot use port {port}: {reason}. Choose another --port.") from None
    return port


def _write_patch(patch: list[dict[str, Any]]) -> Path:
    """Named by its content, so runs with other settings can share the home."""
    text = json.dumps(patch, indent=1, ensure_ascii=False)
    path = dsh_home() / "patches" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    write_once(path, text)
    return path
