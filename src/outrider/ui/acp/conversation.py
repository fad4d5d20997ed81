"""One session as an editor sees it: its turns, and the updates that report them, in order."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from acp import RequestError, schema

from outrider.base.errors import OutriderError, UsageError
from outrider.base.rpc import INTERNAL
from outrider.config.load import load
from outrider.core.results import CommandInfo, Question, Result, RunRequest, Said
from outrider.runtime.client.attachments import attach
from outrider.runtime.client.options import Options
from outrider.runtime.client.pool import Pool
from outrider.runtime.client.prepare import prepare
from outrider.runtime.client.runtime import Listener
from outrider.ui.acp.choices import Choices
from outrider.ui.acp.prompts import task_of
from outrider.ui.acp.questions import Asker
from outrider.ui.acp.updates import Translator, Update


class EditorConversation:
    def __init__(
        self, pool: Pool, asker: Asker, choices: Choices, mcp: dict[str, Any], *, notices: bool
    ) -> None:
        self.id, self.cwd, self.choices = choices.session, choices.cwd, choices
        self._pool, self._asker, self._notices = pool, asker, notices
        self._settings = {"mcp": mcp} if mcp else {}
        load(self.cwd, self._settings)  # wrong settings are refused now
        self._turn: asyncio.Task[Result] | None = None
        self._cancelled = False
        self._announcing: asyncio.Task[None] | None = None
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send())

    async def prompt(self, blocks: Sequence[object]) -> schema.PromptResponse:
        """One that is sent during a turn steers it, and is answered when that turn ends."""
        task, images = task_of(blocks, self.cwd)
        while self._turn and not self._turn.done():
            reply = await self._pool.steer(self.id, task, *attach(self.cwd, images=images))
            if isinstance(reply, str):
                self.post(Translator(self.cwd, load(self.cwd)).replay(Said("text", reply)))
                await self._outbox.join()
                return schema.PromptResponse(stop_reason="end_turn")
            if reply:
                break
            await asyncio.wait([self._turn])
        else:
            self._cancelled = False
            self._turn = asyncio.create_task(self._run(task, images))
        try:
            result = await asyncio.shield(self._turn)
        except asyncio.CancelledError:  # the request was withdrawn, or the editor has gone
            self.cancel()
            raise
        except OutriderError:
            if not self._cancelled:
                raise
            return schema.PromptResponse(stop_reason="cancelled")
        reason: schema.StopReason = "end_turn"
        if self._cancelled or result.status == "stopped":
            reason = "cancelled"
        elif result.status == "error":
            raise RequestError(INTERNAL, result.reason or "The turn failed.")
        elif result.status == "limit":
            reason = "max_turn_requests"
        meta = {"outrider": msgspec.to_builtins(result)}
        return schema.PromptResponse(stop_reason=reason, field_meta=meta)

    async def _run(self, task: str, images: Sequence[bytes]) -> Result:
        choices = self.choices
        options = Options(
            images=images,
            mode=choices.mode,
            role=choices.role,
            model=choices.flags.get("model"),
            permission=choices.flags.get("permission"),
            resume=self.id if choices.history.get(self.id) else None,
        )
        request, config = prepare(task, self.cwd, options)
        request.interface = "editor"
        if self._cancelled:
            raise OutriderError("Stopped.")
        request.session_id, request.settings = self.id, request.settings | self._settings
        translator, result = Translator(self.cwd, config, self._notices), None
        listener = Listener(lambda event: self.post(translator.event(event)), self._ask)
        choices.begun = True
        try:
            result = await self._pool.run(request, config, listener)
        finally:
            if choices.role == options.role:  # unless another was chosen meanwhile
                choices.role = None
            self.post(translator.finish(result))
            self._describe()
            await self._outbox.join()
        return result

    def _describe(self) -> None:
        """A turn gives the session its title, fixes its mode, and may change its role."""
        if record := self.choices.history.get(self.id):
            kind, title = schema.SessionInfoUpdate, record.title
            self.post([kind(session_update="session_info_update", title=title)])
        with contextlib.suppress(UsageError):  # the next prompt reports broken settings
            self.post([self.options_update()])

    def options_update(self) -> Update:
        return schema.ConfigOptionUpdate(
            session_update="config_option_update", config_options=[*self.choices.options()]
        )

    async def _ask(self, questions: Sequence[Question]) -> list[str] | None:
        await self._outbox.join()  # what led to the question comes first
        return await self._asker.ask(questions)

    def cancel(self) -> None:
        self._cancelled = True
        self._pool.stop(self.id)

    async def replay(self) -> None:
        translator = Translator(self.cwd, load(self.cwd))
        for said in msgspec.convert(await self._call("replay"), list[Said]):
            self.post(translator.replay(said))
        self.post(translator.finish())
        await self._outbox.join()

    def announce_commands(self) -> None:
        """In the background, so that a new session need not wait for the runtime."""
        if self._announcing:
            self._announcing.cancel()
        self._announcing = asyncio.create_task(self._announce())

    async def _announce(self) -> None:
        with contextlib.suppress(OutriderError):  # the first prompt reports it
            known = msgspec.convert(await self._call("commands"), list[CommandInfo])
            commands = [
                {"name": c.name, "description": c.description}
                | ({"input": {"hint": c.hint}} if c.hint else {})
                for c in known
            ]
            update = {"sessionUpdate": "available_commands_update", "availableCommands": commands}
            self.post([schema.AvailableCommandsUpdate.model_validate(update)])

    async def _call(self, method: str) -> Any:
        request = RunRequest(
            session_id=self.id,
            resume=self.choices.history.get(self.id) is not None,
            task="",
            cwd=str(self.cwd),
            settings={"mode": self.choices.mode},
        )
        return await self._pool.runtime(load(self.cwd, self.choices.flags)).call(method, request)

    def post(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def _send(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                await self._asker.editor.session_update(self.id, update)
            except ConnectionError:  # the editor has gone, which ends the server
                pass
            finally:
                self._outbox.task_done()

    async def close(self, *, release: bool = False) -> None:
        """`release` lets another process open the session."""
        if self._turn and not self._turn.done():
            self.cancel()
            await asyncio.gather(self._turn, return_exceptions=True)
        for task in filter(None, [self._announcing, self._sender]):
            task.cancel()
        if release:
            await self._call("close")
