"""Adding the extension to the user's Oh My Pi, and taking it out. No other file is touched."""

import contextlib
import json
import os
import sys
from pathlib import Path

from outrider.base.errors import OutriderError, UsageError
from outrider.base.findings import Finding
from outrider.base.paths import home
from outrider.hosts.dsh.launch import PLUGIN
from outrider.hosts.dsh.minimal import minimal
from outrider.hosts.omp import settings
from outrider.hosts.omp.payload import SIDE_TURN

_STOPPED = (
    "Outrider's sidecar is not running, so omp carries on unanchored, with its own tools. Restart "
    "omp; if that does not help, run `outrider install omp` again."
)


def agent_folder() -> Path:
    """Found as omp finds it."""
    root = Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp")
    profile = os.environ.get("OMP_PROFILE", os.environ.get("PI_PROFILE", "")).strip()
    if profile not in ("", "default"):
        return root / "profiles" / profile / "agent"
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or root / "agent").expanduser().absolute()


def _folder() -> Path:
    return agent_folder() / "extensions" / "outrider"


def _files() -> dict[str, bytes]:
    """Copies, so that omp still starts when Outrider has gone. The entry point comes last."""
    sidecar = {
        # omp reads a project's `.env`, which must not choose the code or the home that we use.
        "command": [sys.executable, "-E", "-P", "-X", "utf8", "-m", "outrider.hosts.omp"],
        "env": {"OUTRIDER_HOME": str(home())},
        "stopped": _STOPPED,
        "sideTurn": SIDE_TURN,
    }
    return {
        "sidecar.json": json.dumps(sidecar, indent=1).encode(),
        "peer.mjs": (PLUGIN / "peer.mjs").read_bytes(),
        "index.js": Path(__file__).with_name("index.js").read_bytes(),
    }


def _installed() -> bool:
    return (_folder() / "sidecar.json").exists()


def install() -> str:
    folder = _folder()
    if (folder / "index.js").exists() and not _installed():
        raise UsageError(f"{folder} holds another extension. Move it, then install again.")
    minimal()  # read now, so that omp's first request need not wait for it
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in _files().items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise OutriderError(f"Cannot write to {folder}: {error.strerror}.") from error
    done = f"Installed the extension in {folder}. Restart omp, then try /dsh status."
    return "\n".join([done, *(finding.text for finding in _rivals())])


def uninstall() -> str:
    folder = _folder()
    if not _installed():
        return f"The extension is not installed in {agent_folder()}."
    try:
        for name in reversed(_files()):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise OutriderError(f"Cannot remove {folder}: {error.strerror}.") from error
    with contextlib.suppress(OSError):  # the user has put something else there
        folder.rmdir()
    return f"Removed the extension from {agent_folder()}. Its settings and dumps, if any, remain."


def findings() -> list[Finding]:
    folder = _folder()
    if not _installed():
        return [Finding("ok", "The Oh My Pi extension is not installed; it is optional.")]
    problems = _rivals()
    if any(
        not (folder / n).is_file() or (folder / n).read_bytes() != c for n, c in _files().items()
    ):
        stale = "The Oh My Pi extension is from another Outrider. Run `outrider install omp`."
        problems.append(Finding("warn", stale))
    try:
        settings.read(agent_folder())
    except UsageError as error:
        problems.append(Finding("warn", str(error)))
    return problems or [Finding("ok", f"The Oh My Pi extension is installed in {folder}.")]


def _rivals() -> list[Finding]:
    name = "omp-dsh-minimal"
    if not (agent_folder().parent / "plugins" / "node_modules" / name).exists():
        return []
    return [Finding("warn", f"{name} does the same job. Run `omp plugin uninstall {name}`.")]
