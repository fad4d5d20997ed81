"""The everyday tools, with the edit family that suits the model."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from outrider.base.errors import OutriderError
from outrider.core.agent import Agent
from outrider.core.feature import Feature, ModelRequest
from outrider.core.messages import ResponseEvent
from outrider.core.models.route import EditFormat, edit_format
from outrider.core.session import Session
from outrider.core.tool import Tool
from outrider.features.tools.apply_patch import APPLY_PATCH
from outrider.features.tools.ask_user_question import ASK_USER_QUESTION
from outrider.features.tools.bash import BASH
from outrider.features.tools.edit import EDIT
from outrider.features.tools.glob import GLOB
from outrider.features.tools.grep import GREP
from outrider.features.tools.hashline_edit import HASHLINE_EDIT
from outrider.features.tools.read import READ
from outrider.features.tools.read_image import READ_IMAGE
from outrider.features.tools.web import WEB_FETCH, WEB_SEARCH
from outrider.features.tools.write import WRITE

EDITORS: dict[EditFormat, tuple[Tool[Any], ...]] = {
    "replace": (EDIT, WRITE),
    "hashline": (HASHLINE_EDIT, WRITE),
    "patch": (APPLY_PATCH,),
}
_SENDING = 0.05  # seconds in which dsh sends a request, and should have the processor


class Toolbox(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._due: asyncio.TimerHandle | None = None
        self._warming: asyncio.Task[None] | None = None

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        editors = EDITORS[edit_format(self.session.config.edit_format, agent.route.model)]
        asking = [ASK_USER_QUESTION] if agent.is_lead else []
        return [BASH, READ, *editors, GLOB, GREP, READ_IMAGE, WEB_FETCH, WEB_SEARCH, *asking]

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        uses_shell = agent.writes == "workspace" and BASH.name in agent.tools
        if agent.is_lead and uses_shell and not (self._due or self._warming):
            self._due = asyncio.get_running_loop().call_later(_SENDING, self._warm)

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        if agent.is_lead and self._due:
            self._due.cancel()
            self._due = None
            if response.finish == "tool-calls":
                self._warm()

    def _warm(self) -> None:
        """Start the shell while the model thinks."""
        self._warming = self._warming or asyncio.create_task(_start_shell(self.session.lead))

    async def close(self) -> None:
        if self._due:
            self._due.cancel()
        if self._warming:
            await self._warming
            await self.session.lead.terminal.close()


async def _start_shell(agent: Agent) -> None:
    with suppress(OutriderError, OSError):  # the first command will meet it again, and report it
        await (await agent.terminal.shell()).start()
