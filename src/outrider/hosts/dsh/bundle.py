"""The package that a dsh profile loads: the bridge, our modes as presets, and the page's script."""

import contextlib
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from outrider.config.catalog.modes import Mode, load_modes
from outrider.config.schema import Provider
from outrider.hosts.dsh.page_script import page_script
from outrider.hosts.dsh.rows import Row, compaction_rows

NAME = "outrider-dsh"
VERSION = "0.2.0"  # Outrider's own; reading the package's metadata would slow every start
SUPPORTED = ">=0.2.1-rc.2 <0.2.2-0"
VERSIONS = r"0\.2\.1(-rc\.([2-9]|\d\d+))?"  # the same range, as a pattern
SIDECAR = (sys.executable, "-P", "-X", "utf8", "-m", "outrider.ui.web")
_PLUGIN = Path(__file__).with_name("plugin")
_GUARD = "FOLDER/guard.mjs"
_ABOUT = {
    "en": "Three modes with a team of agents, a live cost panel, and delegation to opencode.",
    "zh": "三种智能体团队模式、实时费用面板，以及向 opencode 委派任务。",
}
Files = dict[str, str]


def fingerprint() -> str:
    """Changes when a bundle laid out earlier may no longer fit this Outrider."""
    return _digest(_scripts() | {"modes": " ".join(load_modes()), "sidecar": SIDECAR[-1]})


def files(bridge: Mapping[str, Any], providers: Mapping[str, Provider], *, web: bool) -> Files:
    """`bridge` says how to start the sidecar. Only a web profile has presets and a page."""
    modes = list(load_modes().values()) if web else []
    parts = ["page", "commands", "delegation"] if web else ["delegation"]
    tool = {
        "provider": "outrider-opencode",
        "toolName": "subagent_opencode",
        "maxDepth": "provider-managed",
    }
    rows = [
        Row(
            "outrider", "./plugin/bridge.mjs", {**bridge, "modes": {m.name: m.name for m in modes}}
        ),
        Row("outrider-parts", "./plugin/web.mjs", {"parts": parts}),
        Row("outrider-page", "./index.js"),
        Row("outrider-opencode", "@deepseek-ai/dsh-tool-subagent", tool),
        *(_preset(mode, providers) for mode in modes),
    ]
    patch = [*(_repair() if web else []), {"insert": [row.entry() for row in rows]}]
    manifest = {
        "name": NAME,
        "version": VERSION,
        "type": "module",
        "engines": {"dsh": SUPPORTED},
        "exports": {
            ".": "./index.js",
            "./client": "./client.js",
            "./package.json": "./package.json",
            "./locale/*.json": "./locale/*.json",
        },
        "dsh": {"bundle": {"patch": "./cordis.patch.yml"}, "client": {"platform": "web"}},
    }
    data: dict[str, object] = {"package.json": manifest, "cordis.patch.yml": patch}
    # Only one row may come from a package that has a page, so the others get their own package.
    data["plugin/package.json"] = {"name": f"{NAME}-plugin", "version": VERSION}
    for language, text in _ABOUT.items():
        data[f"locale/{language}.json"] = {"meta": {"title": "Outrider", "description": text}}
    return _scripts() | {n: json.dumps(v, indent=1, ensure_ascii=False) for n, v in data.items()}


def lay_out(package: Files, parent: Path) -> Path:
    """Write it whole or not at all, to a folder named after its content."""
    folder = parent / _digest(package)
    guard = (folder / "plugin/guard.mjs").as_uri()  # dsh resolves no relative path in a preset
    located = {name: text.replace(_GUARD, guard).encode() for name, text in package.items()}
    with contextlib.suppress(OSError):
        if all((folder / name).read_bytes() == content for name, content in located.items()):
            return folder
    shutil.rmtree(folder, ignore_errors=True)
    staged = parent / f"staged-{os.urandom(4).hex()}"
    try:
        for name, content in located.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        staged.rename(folder)
    except OSError:
        if not folder.exists():  # else another launch was quicker
            raise
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return folder


def _preset(mode: Mode, providers: Mapping[str, Provider]) -> Row:
    compaction = _group("compaction", compaction_rows(providers))
    isolated = {"isolate": {"compaction": True, "toolResultPruner": True}}
    config = {
        "id": mode.name,
        "name": mode.name,
        "description": mode.description,
        "order": -1 if mode.name == "opencode-omo" else 0,
        "plugins": [Row("guard", _GUARD).entry(), compaction | isolated],
    }
    return Row(f"outrider-preset-{mode.name}", "@deepseek-ai/dsh-agent-preset", config)


def _repair() -> list[dict[str, Any]]:
    """The wheel's web UI starts only if one of its rows waits for resolve.mjs."""
    late = Row("workspace-controller-late", "@deepseek-ai/dsh-api-workspace-controller")
    waiting = _group("outrider-repair", [late]) | {"inject": ["outriderResolver"]}
    return [
        {"id": "workspace-controller", "disabled": True},
        {"insert": [Row("outrider-resolver", "./plugin/resolve.mjs").entry(), waiting]},
    ]


def _group(id: str, rows: list[Row]) -> dict[str, Any]:
    return {"id": id, "name": "cordis:group", "group": True, "config": [r.entry() for r in rows]}


def _scripts() -> Files:
    plugin = {
        f"plugin/{path.name}": path.read_text("utf-8") for path in sorted(_PLUGIN.glob("*.mjs"))
    }
    page = page_script(NAME, load_modes())
    return plugin | {"index.js": "export function apply() {}\n", "client.js": page}


def _digest(package: Files) -> str:
    return hashlib.sha256(json.dumps(package).encode()).hexdigest()[:16]
