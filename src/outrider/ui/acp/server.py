"""The ACP methods that an editor calls."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import acp
from acp import RequestError, schema

from outrider.base.errors import OutriderError, UsageError
from outrider.base.rpc import INTERNAL, INVALID_PARAMS, MAX_MESSAGE_BYTES
from outrider.config.load import load
from outrider.core.models.default import MissingKey, Undecided, require_usable
from outrider.core.store.history import DELEGATED
from outrider.core.store.store import Store
from outrider.runtime.client.pool import Pool
from outrider.runtime.client.prepare import new_session_id, workspace
from outrider.runtime.client.runtime import GRACE
from outrider.ui.acp.choices import Choices
from outrider.ui.acp.conversation import EditorConversation
from outrider.ui.acp.questions import Asker

P = ParamSpec("P")
R = TypeVar("R")
PAGE = 100  # sessions
_LOGIN = "Run `outrider login` in a terminal, then try again."


def _explained(method: Callable[P, Awaitable[R]]) -> Callable[P, Coroutine[Any, Any, R]]:
    """Editors show an error's message, so ours goes there and not into its data."""

    @functools.wraps(method)
    async def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return await method(*args, **kwargs)
        except MissingKey as error:
            raise RequestError(RequestError.auth_required().code, str(error)) from None
        except (OutriderError, OSError) as error:
            code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL
            raise RequestError(code, str(error)) from None

    return wrapped


class EditorServer:
    """The library finds these methods by name, and passes a request's fields as keywords."""

    _editor: acp.Client

    def __init__(self, store: Store) -> None:
        self._history, self._pool = store.history, Pool()
        self._able = schema.ClientCapabilities()
        self._open: dict[str, EditorConversation] = {}

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._able = client_capabilities or self._able
        with contextlib.suppress(OutriderError, OSError):  # a session reports it, where it is seen
            self._pool.runtime(load(Path("/")))  # providers are the same in every folder
        able = {
            "loadSession": True,
            "promptCapabilities": {"embeddedContext": True, "image": True},
            "mcpCapabilities": {"http": True},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        }
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(able),
            agent_info=schema.Implementation(
                name="outrider", title="Outrider", version=version("outrider")
            ),
            auth_methods=[schema.AuthMethodAgent(id="key", name="API key", description=_LOGIN)],
        )

    @_explained
    async def authenticate(self, **_: Any) -> None:
        """Keys are saved outside the editor, so this only looks whether one has been."""
        with contextlib.suppress(Undecided):  # the session's options settle that
            require_usable(load(Path("/")))

    @_explained
    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        folder = _folder(cwd)
        choices = Choices(self._history, new_session_id(), folder, load(folder).mode, begun=False)
        conversation = await self._enter(choices, mcp_servers)
        return schema.NewSessionResponse(session_id=conversation.id, **_state(conversation))

    @_explained
    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        conversation = await self._enter(self._earlier(session_id, cwd), mcp_servers)
        return schema.ResumeSessionResponse(**_state(conversation))

    @_explained
    async def load_session(
        self, session_id: str, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        conversation = await self._enter(self._earlier(session_id, cwd), mcp_servers)
        if self._history.get(session_id):
            await conversation.replay()
        return schema.LoadSessionResponse(**_state(conversation))

    @_explained
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise UsageError("That cursor is not one of Outrider's. List again without it.")
        skip = int(cursor or 0)
        records = self._history.resumable(PAGE + 1, Path(cwd).resolve() if cwd else None, skip)
        sessions = [
            schema.SessionInfo(
                session_id=record.id,
                cwd=record.cwd,
                title=record.title,
                updated_at=datetime.fromtimestamp(record.updated, UTC).isoformat(),
            )
            for record in records[:PAGE]
        ]
        more = str(skip + PAGE) if records[PAGE:] else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=more)

    @_explained
    async def close_session(self, session_id: str, **_: Any) -> None:
        conversation = self._find(session_id)
        del self._open[session_id]
        await conversation.close(release=True)

    @_explained
    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        return await self._find(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self._open.get(session_id):
            conversation.cancel()

    @_explained
    async def set_config_option(
        self, session_id: str, config_id: str, value: object, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        conversation = self._find(session_id)
        conversation.choices.choose(config_id, value)
        if config_id == "mode":
            conversation.announce_commands()
        return schema.SetSessionConfigOptionResponse(
            config_options=[*conversation.choices.options()]
        )

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option(session_id, "mode", mode_id)
        conversation = self._find(session_id)
        conversation.post([conversation.options_update()])

    async def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE):
                await asyncio.gather(*(each.close() for each in self._open.values()))
        await self._pool.close()

    def _find(self, session_id: str) -> EditorConversation:
        if session_id not in self._open:
            raise RequestError.session_not_found(session_id)
        return self._open[session_id]

    def _earlier(self, session_id: str, cwd: str) -> Choices:
        record = self._history.get(session_id)
        if record is None or record.mode == DELEGATED:
            choices = self._find(session_id).choices  # open here, but without a turn so far
        else:
            flags = self._history.flags(record.id)
            choices = Choices(
                self._history, record.id, Path(record.cwd), record.mode, begun=True, flags=flags
            )
        if _folder(cwd) != choices.cwd:
            raise UsageError(f"That session belongs to {choices.cwd}. Open that folder.")
        return choices

    async def _enter(
        self, choices: Choices, servers: Sequence[object] | None
    ) -> EditorConversation:
        able = self._able
        forms = able.elicitation is not None and able.elicitation.form is not None
        notices = able.session is not None and able.session.notices is not None
        asker = Asker(self._editor, choices.session, forms)
        conversation = EditorConversation(
            self._pool, asker, choices, _mcp(servers), notices=notices
        )
        replaced, self._open[conversation.id] = self._open.get(conversation.id), conversation
        if replaced:
            await replaced.close()
        return conversation


def _state(conversation: EditorConversation) -> dict[str, Any]:
    """What a reply that opens a session carries. Its commands follow."""
    choices = conversation.choices
    state = {"config_options": choices.options(), "modes": choices.modes()}
    conversation.announce_commands()
    return state


def _folder(cwd: str) -> Path:
    if not Path(cwd).is_absolute():
        raise UsageError(f"The session's folder must be an absolute path, not {cwd!r}.")
    return workspace(cwd)


def _mcp(servers: Sequence[object] | None) -> dict[str, Any]:
    """The editor's MCP servers, shaped like [mcp] in config.toml, whose namesakes they replace."""
    tables: dict[str, Any] = {}
    for server in servers or ():
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            command = [server.command, *server.args]
            tables[server.name] = {"command": command, "env": env, "url": None}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            tables[server.name] = {"command": [], "url": server.url, "headers": headers}
    return tables


async def serve() -> None:
    """Until the editor closes stdin."""
    reader, writer = await acp.stdio_streams(MAX_MESSAGE_BYTES)
    os.dup2(2, 1)  # the protocol has its own copy, so nothing printed can reach the editor
    with Store() as store:
        server = EditorServer(store)
        try:
            await acp.run_agent(cast(acp.Agent, server), writer, reader)
        finally:
            await server.close()
