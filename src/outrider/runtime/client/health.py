"""What `outrider doctor` checks of the machine and the settings. No model is asked anything."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from outrider.base.errors import OutriderError, UsageError
from outrider.base.findings import Finding
from outrider.base.paths import home
from outrider.config.catalog.modes import load_modes
from outrider.config.catalog.roles import load_roles
from outrider.config.load import load, project_file, user_file
from outrider.config.schema import Config
from outrider.core.models.default import default_route, in_use, session_offers
from outrider.core.models.providers import Endpoint
from outrider.core.store.store import Store
from outrider.runtime.client.prepare import require_model
from outrider.runtime.client.runtime import Runtime
from outrider.workspace.redact import redact
from outrider.workspace.sandbox.backend import backend
from outrider.workspace.sandbox.network.registries import REGISTRIES
from outrider.workspace.sandbox.network.rules import Network
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.once import run_once

PATIENCE = 60  # seconds
_LIMITS = {
    "seatbelt": Finding("warn", "The sandbox for macOS is not tested."),
    "landlock": Finding(
        "warn",
        "An agent's command can change .git/hooks, .git/config and .outrider/. Outrider reverses "
        "that when the command ends. Install bubblewrap to block such changes outright.",
    ),
}


def own_home(cwd: Path) -> Iterator[Finding]:
    with Store(), tempfile.TemporaryFile(dir=home()):
        yield Finding("ok", f"{home()} is writable, and its database opens.")
    if home().stat().st_mode & 0o077:
        yield Finding("warn", f"Other users may read your sessions. Run: chmod 700 {home()}")


def settings(cwd: Path) -> Iterator[Finding]:
    load(cwd)
    files = [str(file) for file in (user_file(), project_file(cwd)) if file and file.exists()]
    yield Finding("ok", f"Read {' and '.join(files)}." if files else "No file: the defaults apply.")


def key(cwd: Path) -> Iterator[Finding]:
    config = _config(cwd)
    require_model(config)
    model = default_route(config, session_offers(config)).name
    yield Finding("ok", f"{model} has what it needs. `--live` shows if the key is accepted.")
    for name, table in in_use(config).items():
        if missing := Endpoint(name, table).missing:
            yield Finding("warn", f"The provider {name} is off. Set {missing}.")


def roles(cwd: Path) -> Iterator[Finding]:
    config, known = _config(cwd), load_roles(cwd)
    lead = config.role or load_modes()[config.mode].role
    if lead not in known or (lead in config.roles and config.roles[lead].disabled):
        raise UsageError(f"The lead, {lead}, is unknown or disabled. See `outrider roles`.")
    listed = sum(not role.hidden for role in known.values())  # as `outrider roles` counts
    yield Finding("ok", f"{listed} roles load, and {lead} leads.")
    for name in sorted(config.roles.keys() - known.keys()):
        yield Finding("warn", f"[roles.{name}] names no role. See `outrider roles`.")


def git(cwd: Path) -> Iterator[Finding]:
    if not shutil.which("git"):
        raise UsageError("git is not on PATH. Install it: undo and the check need it.")
    said = subprocess.run(["git", "--version"], cwd="/", capture_output=True, text=True)
    yield Finding("fail" if said.returncode else "ok", (said.stdout or said.stderr).strip())


def runtime(cwd: Path) -> Iterator[Finding]:
    async def start() -> None:
        started = Runtime(in_use(_config(cwd)))
        try:
            await asyncio.wait_for(started.ping(), PATIENCE)
        except TimeoutError:
            raise OutriderError("dsh does not answer. OUTRIDER_DEBUG=1 shows its log.") from None
        finally:
            await started.close()

    asyncio.run(start())
    yield Finding(
        "ok", f"dsh {version('deepseek-harness-runtime-bin')} starts with Outrider's plugin."
    )


def sandbox(cwd: Path) -> Iterator[Finding]:
    config = _config(cwd)
    if config.permission == "full-access":
        yield Finding("warn", "permission is full-access, so nothing is confined.")
        return
    name = backend()
    with tempfile.TemporaryDirectory(prefix="outrider-") as folder:
        top = Path(folder).resolve()
        (inside := top / "workspace").mkdir()
        network = None if config.network == "open" else Network()
        policy, env = Policy("workspace-write", inside, network=network), {"PATH": os.defpath}
        (top / "private").touch(0o600)
        command = "echo > ../outside; chmod 700 ../private; echo > inside"
        ran = asyncio.run(
            run_once(command, policy, cwd=inside, env=env, scratch=top / "tmp", timeout=PATIENCE)
        )
        if (top / "outside").exists() or not (inside / "inside").exists():
            said = redact(ran.output.read_text(errors="replace"))[-500:]
            raise OutriderError(f"{name} failed a trial. OUTRIDER_SANDBOX chooses another. {said}")
        chmod = (top / "private").stat().st_mode & 0o100
    if chmod:
        yield Finding("warn", "Commands can change file modes and times outside the workspace.")
    yield Finding("ok", f"{name} allowed a write in a trial workspace, and refused one outside.")
    if name in _LIMITS:
        yield _LIMITS[name]
    if network is None:
        yield Finding("warn", 'network is "open", so commands can send anything anywhere.')
        return
    sources = network.sources
    others = {host for host, _ in sources.hosts} - set(REGISTRIES) | set(config.allowed_hosts)
    reached = ", ".join(["loopback", "the package registries", *sorted(others)])
    through = "".join(f" The proxy {proxy} carries only those." for proxy in sources.proxies)
    yield Finding("ok", f"Commands reach these without asking: {reached}.{through}")


def programs(cwd: Path) -> Iterator[Finding]:
    config = _config(cwd)
    wanted = {f"agents.{name}": each.command for name, each in config.agents.items()}
    wanted |= {f"mcp.{name}": each.command for name, each in config.mcp.items()}
    wanted |= {f"lsp.{name}": e.command for name, e in config.lsp.items() if not e.disabled}
    for name, command in wanted.items():
        if command and (found := shutil.which(os.path.expanduser(command[0]))):  # noqa: PTH111
            yield Finding("ok", f"{name} is {found}.")
        elif command:
            yield Finding("warn", f"{command[0]} is not on PATH. Only {name} needs it.")


def _config(cwd: Path) -> Config:
    """The defaults stand in for bad settings, which are reported once."""
    try:
        return load(cwd)
    except UsageError:
        return Config()
