"""Where a plan is saved, and which plan is meant."""

import itertools
import json
import os
import re
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.base.phrases import some
from outrider.config.catalog.files import Source
from outrider.features.plans.plan import Plan, parse_items, title

FOLDERS = (".omo/plans", ".opencode/plans")
MAX_LISTED = 20
_BOULDER = ".omo/boulder.json"


def save_plan(workspace: Path, markdown: str) -> tuple[Path, bytes]:
    """An unused path named after the plan's title, and the bytes to put there. Writes nothing."""
    slug = "-".join(re.findall(r"[^\W_]+", title(markdown).lower()))[:50].rstrip("-") or "plan"
    names = itertools.chain([slug], (f"{slug}-{number}" for number in itertools.count(2)))
    paths = (workspace / FOLDERS[0] / f"{name}.md" for name in names)
    path = next(path for path in paths if not os.path.lexists(path))
    return path, f"{markdown.rstrip()}\n".encode()


def find_plan(workspace: Path, name: str | None = None) -> Plan:
    """The plan with this path, name or part of a name.

    With no name, the one that omo was working on, or else the newest that is unfinished.
    """
    root = Source(workspace, workspace.resolve())
    files = [file for folder in FOLDERS for file in (root / folder).walk(".md")]
    files.sort(key=_modified, reverse=True)
    if name := (name or "").strip().strip("\"'`").removeprefix("@"):
        return _read(_named(root, files, name))
    if not files:
        raise UsageError(
            f"There is no plan in {' or '.join(FOLDERS)}. "
            "Make one in plan mode or with the prometheus role."
        )
    active = _active_name(root)
    omos = [root / _BOULDER, *(file for file in files if file.path.name == active)]
    if active and max(map(_modified, omos)) < _modified(files[0]):
        active = None  # a plan has been written since omo left off
    for file in sorted(files, key=lambda file: file.path.name != active):
        if not (plan := _read(file)).finished:
            return plan
    raise UsageError(f"Every plan is finished: {_list(root, files)}. Make a new one.")


def read_plan(workspace: Path, path: str) -> Plan:
    return _read(Source(workspace, workspace.resolve()) / path)


def _named(root: Source, files: list[Source], name: str) -> Source:
    if name.lower().endswith(".md") and (root / name).is_file():
        return root / name
    wanted = _key(name)
    exact = [file for file in files if _key(file.path.name) == wanted]
    found = exact or [file for file in files if wanted and wanted in _key(file.path.name)]
    if len(found) > 1:
        raise UsageError(f"Several plans match {name!r}: {_list(root, found)}. Give one's path.")
    if not found:
        known = f"Name one of: {_list(root, files)}" if files else f"Put it in {FOLDERS[0]}"
        raise UsageError(f"No plan matches {name!r}. {known}.")
    return found[0]


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "-", name.lower().removesuffix(".md"))


def _active_name(root: Source) -> str | None:
    """The file that boulder.json points to. Only its name: the path may be another machine's."""
    try:
        state = json.loads((root / _BOULDER).text())
        state = (state.get("works") or {}).get(state.get("active_work_id"), state)
        if state.get("status") in ("completed", "abandoned"):
            return None
        return Path(state["active_plan"].replace("\\", "/")).name
    except (UsageError, ValueError, LookupError, AttributeError, TypeError, RecursionError):
        return None  # it is only a hint, and omo's file rather than ours


def _read(file: Source) -> Plan:
    return Plan(file.path, parse_items(file.text()))


def _modified(file: Source) -> int:
    return file.path.stat().st_mtime_ns


def _list(root: Source, files: list[Source]) -> str:
    return some((str(file.path.relative_to(root.path)) for file in files), MAX_LISTED)
