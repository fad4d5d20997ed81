"""Answers the extension. One process serves an omp with all its sessions and subagents."""

import asyncio
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import ToolError, UsageError
from outrider.base.methods import Methods
from outrider.base.paths import journal, relative
from outrider.base.rpc import Peer
from outrider.core.arguments import parse
from outrider.features.anchoring import editor
from outrider.features.anchoring.phase import EDITOR, INSTRUCTIONS_FIRST, Phase
from outrider.hosts.dsh.minimal import minimal
from outrider.hosts.omp import settings
from outrider.hosts.omp.payload import APIS, Json, Payload
from outrider.hosts.omp.session import OmpModel, OmpSession
from outrider.workspace.editing.change import counts
from outrider.workspace.editing.commit import commit
from outrider.workspace.editing.seen import Seen
from outrider.workspace.redact import redact
from outrider.workspace.secrets.values import MIN_LENGTH

DUMP = "omp-dsh-minimal-requests.jsonl"
_SWITCHES = {
    "on": {"enabled": True},
    "off": {"enabled": False},
    "dump on": {"dumpRequests": True},
    "dump off": {"dumpRequests": False},
}
_STATES = {
    Phase.OFF: "not anchored",
    Phase.OPENING: "the next request is minimal",
    Phase.PROMOTED: "promoted",
}


class OmpEvent(msgspec.Struct):
    session: OmpSession
    payload: Json = {}
    arguments: dict[str, Any] = {}
    line: str = ""

    @property
    def folder(self) -> Path:
        return Path(self.session.folder)

    @property
    def model(self) -> OmpModel:
        return self.session.model or OmpModel()

    def phase(self) -> Phase:
        phase = self.session.phase(settings.read(self.folder))
        return phase if self.model.api in APIS else Phase.OFF


class Sidecar:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._unread: dict[str, str] = {}  # the instructions that a session's last request lacked
        self._editing = asyncio.Lock()  # omp runs the calls of one reply side by side

    def register(self, methods: Methods) -> None:
        for handler in (self.anchors, self.request, self.editor, self.command):
            methods.add(handler.__name__, OmpEvent, handler)

    async def anchors(self, event: OmpEvent) -> bool:
        """Whether the coming turn is anchored, and so needs the editor."""
        if event.phase() is Phase.OFF:
            return False
        await asyncio.to_thread(minimal)
        return True

    async def request(self, event: OmpEvent) -> Json | None:
        """The payload to send in place of omp's, if any."""
        session, payload = event.session, Payload(event.model.api, event.payload)
        if event.model.api not in APIS or session.aside or not payload.is_step(session.prompt):
            return None
        phase = event.phase()
        self._unread[session.id] = payload.rules() if phase is Phase.OPENING else ""
        payload.anchor(phase, await asyncio.to_thread(minimal), session.prompt, session.guidance())
        if settings.read(event.folder).dump_requests:
            await self._dump(event, phase)
        return payload.body

    async def _dump(self, event: OmpEvent, phase: Phase) -> None:
        """Headers never come here, but a command's output in the conversation may show a key."""
        time, session = datetime.now(UTC), event.session.id
        entry = {"time": time, "session": session, "phase": phase, "payload": event.payload}
        line = msgspec.json.encode(entry).decode()
        key = await self._peer.call("key", {"provider": event.model.provider})
        if isinstance(key, str) and len(key) >= MIN_LENGTH:
            line = line.replace(key, "[redacted]")
        descriptor = os.open(event.folder / DUMP, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            print(redact(line), file=file)

    async def editor(self, event: OmpEvent) -> str:
        session, args = event.session, parse(EDITOR, editor.Args, event.arguments)
        # omp asked for approval by these two, so no other spelling may stand in for them.
        if any(event.arguments.get(name) != getattr(args, name) for name in ("command", "path")):
            raise ToolError("Give command and path once each, under exactly those names.")
        editing = args.command != "view"
        if refusal := session.refusal(editing=editing):
            raise ToolError(refusal)
        if "://" in args.path or "\0" in args.path:
            raise ToolError("path must be a file's. For omp's own addresses use read and write.")
        if editing and self._unread.get(session.id):
            raise ToolError(f"{INSTRUCTIONS_FIRST}\n\n{self._unread[session.id]}")
        async with self._editing:
            return await asyncio.to_thread(_carry_out, args, Path(session.cwd))

    async def command(self, event: OmpEvent) -> str:
        line = " ".join(event.line.lower().split())
        if line in _SWITCHES:
            settings.update(event.folder, **_SWITCHES[line])
        elif line not in ("", "status"):
            raise UsageError("Use /dsh status, /dsh on, /dsh off or /dsh dump on|off.")
        now = settings.read(event.folder)
        return (
            f"Anchoring is {'on' if now.enabled else 'off'} for {', '.join(now.model_patterns)}. "
            f"{event.model.id}: {_STATES[event.phase()]}."
            + (f" Requests are dumped to {event.folder / DUMP}." if now.dump_requests else "")
        )


def _carry_out(args: editor.Args, cwd: Path) -> str:
    path = cwd / (Path(args.path).expanduser() if args.path.startswith("~/") else args.path)
    path = Path(os.path.normpath(path))  # omp approved `link/../x` as `x`, wherever the link leads
    seen = Seen()  # omp's own tools edit too, so a change since the last view is no surprise
    if args.command == "view":
        return editor.view(path, args, seen)
    planned = editor.plan(path, args, seen)
    commit(planned.changes, lambda _: True, journal())  # omp has no sandbox; it has approved
    wrote = (
        "Wrote {} (+{} -{})".format(relative(c.path, cwd), *counts(c)) for c in planned.changes
    )
    return "\n".join([*wrote, *planned.notes])
