"""Composing and starting a dsh of our own, in our own home."""

import hashlib
import json
import os
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from deepseek_harness_runtime import bundled_runtime_path

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.paths import home
from outrider.config.schema import Provider
from outrider.core.models.credentials import key_in, saved_keys
from outrider.hosts.dsh.rows import NO_KEY, Row, compaction_rows, dsh, idle_limits, provider_rows

PLUGIN = Path(__file__).with_name("plugin")
PROFILE = "outrider"


def dsh_home() -> Path:
    return home() / "dsh"


def executable() -> Path:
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


def addon_row() -> Row:
    """Shortens the start of any dsh that we launch."""
    return Row("outrider-addon", str(PLUGIN / "addon.mjs"), {"folder": str(dsh_home() / "addons")})


def headless_rows(providers: Mapping[str, Provider]) -> list[Row]:
    """The whole profile. It starts from nothing, so nothing that reports home can be in it."""
    rows = [
        addon_row(),
        Row("timer", "@deepseek-ai/cordis-plugin-timer"),
        *map(dsh, ("llm", "session", "session-projection", "agent", "tools", "system-prompt")),
        dsh("agent-loop", agents=[], maxParallelToolCalls=1000),  # 10 would cap max_parallel
        dsh("llm-retry"),
        dsh("llm-deepseek-api-key"),
        dsh("session-persistence-jsonl", root=str(dsh_home() / "sessions")),
        dsh("session-checkpoint-policy"),
        dsh("session-query-sqlite", path=":memory:", openAt="never"),
        dsh("attachment-local"),
        dsh("fs-local"),
        dsh("working-directory"),
        dsh("token-meter"),
        *compaction_rows(providers),
        dsh("compaction-image-offload"),
        dsh("subagent", maxActiveSubagents=1000),  # the limits are Outrider's own
        dsh("subagent-spawn-in-process", providerName="spawn"),
        dsh("subagent-fork-in-process", providerName="fork"),
    ]
    if providers:
        rows.append(dsh("llm-pi-ai", providers=provider_rows(providers)))
    return rows


def write_patch(patch: list[dict[str, Any]]) -> Path:
    """Named by its content, so runs with other settings can share the home."""
    text = json.dumps(patch, indent=1, ensure_ascii=False)
    path = dsh_home() / "patches" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    write_once(path, text)
    return path


def write_once(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, text.encode())


def start_headless(
    providers: Mapping[str, Provider], sidecar: socket.socket, log: IO[bytes]
) -> subprocess.Popen[bytes]:
    """Start dsh with the bridge talking on `sidecar`. It exits when that socket closes."""
    manifest = {"name": "outrider-profile", "private": True, "dsh": {"profile": {"bundles": []}}}
    write_once(dsh_home() / "profiles" / PROFILE / "package.json", json.dumps(manifest))
    bridge = Row("outrider", str(PLUGIN / "bridge.mjs"), {"fd": 0, "idle": idle_limits(providers)})
    patch = write_patch([{"insert": [row.entry() for row in (*headless_rows(providers), bridge)]}])
    return subprocess.Popen(
        [executable(), "--profile", PROFILE, "--patch", patch],
        cwd=dsh_home(),  # dsh reads `.env` from its directory, and a repository's is not trusted
        env=environment() | {variable: key_in(variable) for variable in saved_keys()},
        stdin=sidecar.fileno(),
        stdout=log,
        stderr=log,
        start_new_session=True,  # Ctrl-C is for the client, which stops the turn in good order
    )
