"""Serves a client that drives sessions itself: the command line, the Python API or an editor."""

import asyncio
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.base.methods import Methods
from outrider.base.paths import home
from outrider.base.rpc import Disconnected, Peer, RemoteError
from outrider.config.catalog.modes import load_modes
from outrider.config.load import load
from outrider.core.agent import Turn
from outrider.core.results import Branch, CommandInfo, Image, Question, Result, RunRequest, Said
from outrider.core.session import Session
from outrider.core.sessions import Sessions
from outrider.features.limits.stop import Stop
from outrider.workspace.redact import redact
from outrider.workspace.workspace import Workspace

if TYPE_CHECKING:
    from outrider.runtime.sidecar.attempts import Contest
    from outrider.runtime.view.overview import Overview, Overviews


class SessionRef(msgspec.Struct):
    session_id: str


class Steering(msgspec.Struct):
    session_id: str
    text: str
    images: list[Image] = []
    attached: list[str] = []


class Runs:
    def __init__(self, sessions: Sessions, client: Peer) -> None:
        self._sessions, self._client = sessions, client
        self._opened: set[Session] = set()
        self._stopping: set[str] = set()
        self._begun: dict[str, asyncio.Event] = {}  # set once a run's prompt is on its way
        self._contests: dict[str, Contest] = {}
        self._steering = asyncio.Lock()  # messages keep their order
        sessions.services.listeners.append(functools.partial(client.notify, "event"))

    def register(self, methods: Methods) -> None:
        methods.add("run", RunRequest, self.run)
        methods.add("steer", Steering, self.steer)
        methods.add("stop", SessionRef, self.stop)
        methods.add("ping", dict, lambda _: self._sessions.services.host.models())
        methods.add("commands", RunRequest, self.commands)
        methods.add("replay", RunRequest, self.replay)
        methods.add("view", RunRequest, self.view)
        methods.add("transcript", SessionRef, self.transcript)
        methods.add("close", SessionRef, self.close)

    async def run(self, request: RunRequest) -> Result:
        if request.attempts:
            return await self._contest(request)
        session = await self._session(request)
        if session.request:
            raise UsageError("That session is busy with another task. Wait for it, or stop it.")
        session.request = request
        self._begun[session.id] = asyncio.Event()
        session.user.reach = functools.partial(self._ask, session) if request.interactive else None
        try:
            return await self._turn(session, request)
        finally:
            session.request = session.user.reach = None
            self._stopping.discard(session.id)
            self._begun.pop(session.id).set()

    async def _contest(self, request: RunRequest) -> Result:
        from outrider.runtime.sidecar.attempts import Contest, Driver

        async def turn(session: Session, request: RunRequest) -> Result:
            self._begun[session.id] = asyncio.Event()
            try:
                return await self._turn(session, request)
            finally:
                self._stopping.discard(session.id)
                self._begun.pop(session.id).set()

        owner = await self._session(request)
        owner.request = request
        owner.user.reach = functools.partial(self._ask, owner) if request.interactive else None
        driver = Driver(turn, self._open, lambda session: self.stop(SessionRef(session.id)))
        contest = self._contests[owner.id] = Contest(self._sessions, driver, owner, request)
        try:
            return await contest.run()
        finally:
            del self._contests[owner.id]

    async def steer(self, said: Steering) -> str | bool:
        """A command's reply, or else whether a turn was there to take the words."""
        async with self._steering:
            if said.session_id not in self._begun:
                return False
            await self._begun[said.session_id].wait()
            session = self._sessions.open.get(said.session_id)
            if session is None or session.request is None:
                return False
            if (reply := await session.command(said.text)) is not None:
                return reply
            images = await _stored(session, said.images)
            return await session.host.steer(session.id, _message(said.text, said.attached), images)

    async def stop(self, ref: SessionRef) -> None:
        if contest := self._contests.get(ref.session_id):
            await contest.stop()
            return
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
        await self._open(session, request)
        return await self.transcript(SessionRef(session.id))

    async def view(self, request: RunRequest) -> "Overview":
        """For the chat, which has this sidecar to itself: its flags hold between turns too."""
        self._sessions.services.flags = request.settings
        session = await self._session(request)
        if not session.request:
            session.refresh()
        return await self._overviews.of(session)

    @functools.cached_property
    def _overviews(self) -> "Overviews":
        from outrider.runtime.view.overview import Overviews  # `run` follows no activity

        return Overviews(self._sessions)

    async def transcript(self, ref: SessionRef) -> list[Said]:
        services = self._sessions.services
        if not services.store.history.agents(ref.session_id):  # no turn, no log
            return []
        pieces = await services.host.transcript(ref.session_id)
        return [msgspec.structs.replace(said, text=redact(said.text)) for said in pieces]

    async def close(self, ref: SessionRef) -> None:
        """Let go of an idle session, so that another process can open it."""
        session = self._sessions.open.get(ref.session_id)
        if session and not session.request:
            await self._sessions.retire(session)

    async def _session(self, request: RunRequest) -> Session:
        cwd, id = Path(request.cwd), request.session_id
        earlier = request.branch.source if request.branch else id if request.resume else None
        known = self._sessions.services.store.history.get(earlier) if earlier else None
        mode = known.mode if known else load(cwd, request.settings).mode
        if request.settings.get("mode") not in (None, mode):
            raise UsageError(f"That session is in {mode} mode. Start a new one to change mode.")
        if request.branch:
            self._sessions.inherit(id, request.branch.source, mode)
        return await self._sessions.session(id, Workspace(cwd), mode)

    async def _turn(self, session: Session, request: RunRequest) -> Result:
        lead, host = session.lead, session.host
        session.refresh()
        session.store.history.save_flags(session.id, request.settings)
        if role := request.settings.get("role"):
            await session.command(f"/role {role}")
        await self._open(session, request)
        lead.turn = idle = Turn()
        idle.ended.set()
        images = await _stored(session, request.images)
        if (reply := await session.command(request.task)) is not None:
            idle.answer = reply
        elif session.id in self._stopping:
            idle.status, idle.reason = "stopped", "Stopped."
        else:
            self._begun[session.id].set()
            try:
                await host.prompt(session.id, _message(request.task, request.attached), images)
            except Disconnected:  # the turn is then ended as an error
                pass
            except RemoteError as error:
                await _could_not_log(lead.turn, error)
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

    async def _open(self, session: Session, request: RunRequest) -> None:
        if session in self._opened:
            return
        history, branch, root = session.store.history, request.branch, session.workspace.root
        logged = bool(history.agents(session.id))  # no turn, no log
        if not logged and (left := history.orphan(branch.source if branch else session.id)):
            from outrider.features.attempts.handover import salvage

            branch = salvage(session, left)
        for feature in session.features:  # while dsh starts, or the user types
            feature.turn_expected()
        try:
            if branch and branch.turns != 0 and not logged and history.agents(branch.source):
                await _fork(session, branch, request.settings)
            else:
                await session.host.open_session(
                    session.id, root, resume=logged, mode=session.mode.name
                )
        except RemoteError as error:
            raise OutriderError(
                f"dsh could not open session {session.id}: {error}. If another Outrider has it "
                "open, close that one first."
            ) from error
        self._opened = {s for s in self._opened if s.id in self._sessions.open} | {session}

    async def _ask(self, session: Session, questions: Sequence[Question]) -> list[str] | None:
        answers = await self._client.call("ask", {"session_id": session.id, "questions": questions})
        return None if answers is None else msgspec.convert(answers, list[str])


async def _fork(session: Session, branch: Branch, settings: dict[str, Any]) -> None:
    """It is listed, and can be resumed, before it has a turn of its own."""
    await session.host.fork_session(session.id, branch)
    history, id = session.store.history, session.id
    title = history.find(branch.source).title
    history.begin(id, session.workspace.project, session.mode.name, title)
    history.begin_agent(id, id, None, session.lead.role.name, "")
    history.end_agent(id, "done")
    history.end(id, "done")
    history.save_flags(id, settings)


async def _stored(session: Session, images: Sequence[Image]) -> list[object]:
    if not images:
        return []
    chain = await session.routing.chain(session.lead, session.lead.role)
    return await session.host.store_images(images, chain.routes[0])


def _message(words: str, attached: Sequence[str]) -> str:
    return "\n\n".join([words, *map(redact, attached)])


async def _could_not_log(turn: Turn, error: RemoteError) -> None:
    """dsh's errors about its log name no file, and must not cost the result of the turn."""
    if not str(error).startswith(("ENOSPC", "EDQUOT", "EROFS", "EACCES", "EIO")):
        raise error
    reason = f"The session could not be saved in {home()}: {error}. Make room there, then resume."
    if not (turn.ending or turn.ended.is_set()):
        raise OutriderError(reason) from error
    await turn.ended.wait()
    turn.status, turn.reason = "error", reason
