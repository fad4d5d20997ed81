"""The persona and tool pair of dsh's minimal preset, as the installed runtime words them."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import OutriderError
from outrider.core.messages import Minimal, ToolSchema
from outrider.features.anchoring.phase import BASH, EDITOR
from outrider.hosts.dsh import launch
from outrider.hosts.dsh.headless import addon_row
from outrider.hosts.dsh.rows import Row, dsh

PRESET = (
    "/snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/@deepseek-ai/dsh-web-app"
    "/presets/minimal.patch.yml"
)
_NEEDED = ("session", "session-projection", "system-prompt", "tools", "fs-local", "terminal")
_PATIENCE = 120  # seconds


class _Found(msgspec.Struct):
    preset: str
    tools: list[ToolSchema]


@cache
def minimal() -> Minimal:
    """The first call for a runtime starts it for a second, so make that call in a thread."""
    stat = launch.executable().stat()
    kept = launch.dsh_home() / "minimal" / f"{stat.st_size}-{stat.st_mtime_ns}.json"
    try:
        return msgspec.json.decode(kept.read_bytes(), type=Minimal)
    except (FileNotFoundError, msgspec.DecodeError):
        kept.unlink(missing_ok=True)
    try:
        found = _interpret(_ask_runtime())
    except (OSError, KeyError, subprocess.SubprocessError) as error:
        raise OutriderError(
            f"The minimal preset could not be read from the dsh runtime ({error!r}). "
            "Reinstall Outrider, or switch anchoring off."
        ) from error
    launch.write_once(kept, msgspec.json.encode(found).decode())
    return found


def _ask_runtime() -> _Found:
    with tempfile.TemporaryDirectory(prefix="outrider-") as folder:
        output, patch = Path(folder, "found.json"), Path(folder, "patch.json")
        rows = [
            addon_row(),
            *map(dsh, (*_NEEDED, "working-directory")),
            dsh("tool-bash-persistent"),
            dsh("tool-str-replace-editor"),
            Row(
                "minimal",
                str(launch.PLUGIN / "minimal.mjs"),
                {"preset": PRESET, "output": str(output)},
            ),
        ]
        patch.write_bytes(msgspec.json.encode([{"insert": [row.entry() for row in rows]}]))
        manifest = '{"dsh": {"profile": {"bundles": []}}}'
        launch.write_once(Path(folder, "profiles", "empty", "package.json"), manifest)
        subprocess.run(
            [launch.executable(), "--profile", "empty", "--patch", patch],
            cwd=folder,
            env=launch.environment() | {"DSH_HOME": folder},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=True,
        )
        return msgspec.json.decode(output.read_bytes(), type=_Found)


def _interpret(found: _Found) -> Minimal:
    import yaml

    # The base loader leaves the preset's `!!js` expressions as text.
    (preset,) = yaml.load(found.preset, yaml.BaseLoader)[0]["insert"]
    configs = {row["name"]: row.get("config") for row in _rows(preset["config"]["plugins"])}
    tools = {tool.name: tool for tool in found.tools}
    described = configs[dsh("tool-bash-persistent").name]["description"]
    bash = msgspec.structs.replace(tools[BASH], description=described)
    return Minimal(configs[dsh("persona").name]["prefix"], bash, tools[EDITOR])


def _rows(rows: list[Any]) -> Iterator[Any]:
    for row in rows:
        yield from _rows(row["config"]) if row.get("group") else [row]
