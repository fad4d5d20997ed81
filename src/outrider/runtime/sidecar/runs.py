"""Serves a client that drives sessions itself: the command line, the Python API or an editor."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.base.methods import Methods
from outrider.base.rpc import Disconnected, Peer, RemoteError
from outrider.config.catalog.modes import load_modes
from outrider.config.load import load
from outrider.core.agent import Turn
from outrider.core.results import CommandInfo, Question, Result, RunRequest, Said
from outrider.core.session import Session
from outrider.core.sessions import Sessions
from outrider.features.limits.stop import Stop
from outrider.workspace.redact import redact
from outrider.workspace.workspace import Workspace


class SessionRef(msgspec.Struct):
    session_id: str


class Runs:
    def __init__(self, sessions: Sessions, client: Peer) -> None:
        self._sessions, self._client = sessions, client
        self._opened: set[Session] = set()
        self._stopping: set[str] = set()
        sessions.services.listeners.append(functools.partial(client.notify, "event"))

    def register(self, methods: Methods) -> None:
        methods.add("run", RunRequest, self.run)
        methods.add("stop", SessionRef, self.stop)
        methods.add("ping", dict, lambda _: self._sessions.services.host.models())
        methods.add("commands", RunRequest, self.commands)
        methods.add("replay", RunRequest, self.replay)
        methods.add("close", SessionRef, self.close)

    async def run(self, request: RunRequest) -> Result:
        session = await self._session(request)
        if session.request:
            raise UsageError("That session is busy with another task. Wait for it, or stop it.")
        session.request = request
        session.user.reach = functools.partial(self._ask, session) if request.interactive else None
        try:
            return await self._turn(session, request)
        finally:
            session.request = session.user.reach = None
            self._stopping.discard(session.id)

    async def stop(self, ref: SessionRef) -> None:
        session = self._sessions.open.get(ref.session_id)
        if session and session.request:
            self._stopping.add(session.id)
            await session.feature(Stop).stop()

    async def commands(self, request: RunRequest) -> list[CommandInfo]:
        """On a session of its own, as the mode may still change before the first turn."""
        mode = load_modes()[request.settings["mode"]]
        workspace = Workspace(Path(request.cwd))
        session = Session(self._sessions.services, request.session_id, workspace, mode)
        try:
            return [CommandInfo(c.name, c.description, c.hint) for c in session.commands().values()]
        finally:
            await session.close()

    async def replay(self, request: RunRequest) -> list[Said]:
        session = await self._session(request)
        if session not in self._opened:
            await self._open(session, resume=True)
        pieces = await session.host.transcript(session.id)
        return [msgspec.structs.replace(said, text=redact(said.text)) for said in pieces]

    async def close(self, ref: SessionRef) -> None:
        """Let go of an idle session, so that another process can open it."""
        session = self._sessions.open.get(ref.session_id)
        if session and not session.request:
            await self._sessions.retire(session)

    async def _session(self, request: RunRequest) -> Session:
        cwd, id = Path(request.cwd), request.session_id
        known = self._sessions.services.store.history.get(id) if request.resume else None
        mode = known.mode if known else load(cwd, request.settings).mode
        if request.settings.get("mode") not in (None, mode):
            raise UsageError(f"That session is in {mode} mode. Start a new one to change mode.")
        return await self._sessions.session(id, Workspace(cwd), mode)

    async def _turn(self, session: Session, request: RunRequest) -> Result:
        lead, host = session.lead, session.host
        session.refresh()
        session.store.history.save_flags(session.id, request.settings)
        if role := request.settings.get("role"):
            await session.command(f"/role {role}")
        if session not in self._opened:
            await self._open(session, request.resume)
        lead.turn = idle = Turn()
        idle.ended.set()
        if (reply := await session.command(request.task)) is not None:
            idle.answer = reply
        elif session.id in self._stopping:
            idle.status, idle.reason = "stopped", "Stopped."
        else:
            with contextlib.suppress(Disconnected):  # the turn is then ended as an error
                await host.prompt(session.id, request.task)
            if lead.turn is idle:
                idle.status = "stopped" if session.id in self._stopping else "error"
                idle.reason = idle.reason or "The turn ended before it began."
            await lead.turn.ended.wait()
        if lead.turn is idle and idle.status == "stopped":  # the session must still be resumable
            session.store.history.begin(
                session.id, session.workspace.project, session.mode.name, redact(request.task)
            )
            session.store.history.end(session.id, "stopped")
        return session.result()

    async def _open(self, session: Session, resume: bool) -> None:
        resume = resume and bool(session.store.history.agents(session.id))  # no turn, no log
        try:
            await session.host.open_session(session.id, session.workspace.root, resume=resume)
        except RemoteError as error:
            raise OutriderError(
                f"dsh could not open session {session.id}: {error}. If another Outrider has it "
                "open, close that one first."
            ) from error
        self._opened = {s for s in self._opened if s.id in self._sessions.open} | {session}

    async def _ask(self, session: Session, questions: Sequence[Question]) -> list[str] | None:
        answers = await self._client.call("ask", {"session_id": session.id, "questions": questions})
        return None if answers is None else msgspec.convert(answers, list[str])
