"""The path that every edit takes, whichever tool planned it: guards, sandbox, disk, report."""

import asyncio
import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.core import events
from outrider.core.approvals import Approval
from outrider.core.tool import Call, ToolResult
from outrider.workspace.editing.change import Change, Planned, counts, diff
from outrider.workspace.editing.commit import Denied
from outrider.workspace.editing.hashline import fresh_tags
from outrider.workspace.editing.text import lossless
from outrider.workspace.redact import redact, vault
from outrider.workspace.sandbox.policy import real
from outrider.workspace.secrets.files import is_secret_file
from outrider.workspace.secrets.vault import PLACEHOLDER
from outrider.workspace.workspace import PLANS

MAX_DIFF = 50_000  # characters kept for display
_SHARED_TEMP = ("/tmp", "/var/tmp")
_SCRATCH = "Temporary files go in $TMPDIR/, a path that this tool expands."


async def apply(call: Call, plan: Callable[[], Planned], *, tagged: bool = False) -> ToolResult:
    """`plan` reads the disk, so it runs in a thread. `tagged` shows the new hashline tags."""
    agent, features = call.agent, call.session.features
    try:
        planned = await asyncio.to_thread(plan)
    except ToolError:
        refuse_placeholders(str(call.arguments))  # the likelier reason for a miss
        raise
    changes = planned.changes
    for change in changes:
        if b"[redacted:" in (change.after or b""):
            before = change.before or change.origin or b""
            after, strict = lossless(change.after or b""), is_secret_file(change.path)
            refuse_placeholders(after, lossless(before), unknown_too=strict)
    for feature in features:
        await feature.before_edit(call, changes)
    await _commit(call, changes)
    agent.seen.wrote(changes)
    lines, diffs, sizes = [], [], []
    for change in changes:
        name = call.session.workspace.name(change.path)
        (added, removed), text = await asyncio.to_thread(_measure, change, name)
        agent.emit(events.Diff(call.id, name, added, removed, text=text))
        diffs.append({"path": name, "diff": text})
        sizes.append([added, removed])
        verb = (
            "Created" if change.before is None else "Deleted" if change.after is None else "Edited"
        )
        lines.append(f"{verb} {name} (+{added} -{removed})")
        if tagged and change.after is not None:
            lines.append(fresh_tags(change, agent.seen))
    notes = [await feature.after_edit(call, changes) for feature in features]
    text = "\n".join(filter(None, [*lines, *planned.notes, *notes]))
    meta = {"diffs": diffs, "counts": sizes}
    return ToolResult(text, paths=[change.path for change in changes], meta=meta)


def refuse_placeholders(text: str, before: str = "", *, unknown_too: bool = False) -> None:
    """What the model was shown in place of a key must not be written in place of it."""
    for placeholder in dict.fromkeys(PLACEHOLDER.findall(text)):
        stands_in = unknown_too or vault().knows(placeholder)
        if stands_in and text.count(placeholder) > before.count(placeholder):
            raise ToolError(
                f"Nothing was done: {placeholder} stands for a key that is hidden from you. "
                "Leave that text as it is, and edit only what is around it. A command can load "
                "the key itself, as with `set -a; . ./.env`."
            )


def _measure(change: Change, name: str) -> tuple[tuple[int, int], str]:
    return counts(change), abridged(diff(change, name))


async def _commit(call: Call, changes: Sequence[Change]) -> None:
    policy, workspace = call.agent.edit_policy, call.session.workspace
    policy = dataclasses.replace(policy, also_writable=(*policy.also_writable, workspace.scratch))
    try:
        await workspace.commit(changes, policy.allows_write)
    except Denied as denied:
        approved = denied.paths
        await _ask(call, approved, changes)
        await workspace.commit(changes, lambda path: path in approved or policy.allows_write(path))


async def _ask(call: Call, paths: Sequence[Path], changes: Sequence[Change]) -> None:
    names = ", ".join(call.session.workspace.name(path) for path in paths)
    if call.agent.writes != "workspace":
        allowed = f"only under {PLANS}/" if call.agent.writes == "plans" else "nothing"
        raise ToolError(
            f"Not written: {names}. In this role or mode you may write {allowed} in the project. "
            + _SCRATCH
        )
    if all(_is_scratch(path, call.agent.turn.words) for path in paths):
        raise ToolError(f"Not written: the sandbox does not allow {names}. {_SCRATCH}")
    covers = tuple(f"write {real(path)}" for path in paths)
    approval = Approval(f"Write {names}?", shown_diff(changes), "diff", covers=covers)
    approved = await call.session.user.approve(approval, call.agent)
    if not approved:
        why = "the user refused" if approved.answered else "nobody is there to approve it"
        raise ToolError(
            f"Nothing was written: the {call.session.permission} sandbox does not allow {names}, "
            f"and {why}. {_SCRATCH} For any other, tell the user: the `writable` and "
            "`permission` settings widen the sandbox."
        )


def shown_diff(changes: Sequence[Change]) -> str:
    return abridged("".join(diff(change, str(change.path).lstrip("/")) for change in changes))


def abridged(whole: str) -> str:
    """A diff to show: whole lines, and a note if they are not all."""
    whole = redact(whole)
    shown = whole[:MAX_DIFF].rpartition("\n")[0] if len(whole) > MAX_DIFF else whole
    left = whole.count("\n", len(shown) + 1)
    return f"{shown}\n[{left:,} more lines are not shown.]\n" if left else whole


def _is_scratch(path: Path, task: str) -> bool:
    """A new file in /tmp that was the model's own idea is not worth a question to the user."""
    nearest = real(next(place for place in (path, *path.parents) if os.path.lexists(place)))
    return any(nearest == real(Path(folder)) and folder not in task for folder in _SHARED_TEMP)
