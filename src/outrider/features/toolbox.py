"""The everyday tools, with the edit family that suits the model."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from outrider.core.agent import Agent
from outrider.core.feature import Feature, Request
from outrider.core.session import Session
from outrider.core.tool import Tool
from outrider.errors import OutriderError
from outrider.routing.route import EditFormat, edit_format
from outrider.tools.apply_patch import APPLY_PATCH
from outrider.tools.ask_user_question import ASK_USER_QUESTION
from outrider.tools.bash import BASH
from outrider.tools.edit import EDIT
from outrider.tools.glob import GLOB
from outrider.tools.grep import GREP
from outrider.tools.hashline_edit import HASHLINE_EDIT
from outrider.tools.read import READ
from outrider.tools.read_image import READ_IMAGE
from outrider.tools.web import WEB_FETCH, WEB_SEARCH
from outrider.tools.write import WRITE

EDITORS: dict[EditFormat, tuple[Tool[Any], ...]] = {
    "replace": (EDIT, WRITE),
    "hashline": (HASHLINE_EDIT, WRITE),
    "patch": (APPLY_PATCH,),
}


class Toolbox(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._warming: asyncio.Task[None] | None = None

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        editors = EDITORS[edit_format(self.session.config.edit_format, agent.route.model)]
        asking = [ASK_USER_QUESTION] if agent.is_lead else []
        return [BASH, READ, *editors, GLOB, GREP, READ_IMAGE, WEB_FETCH, WEB_SEARCH, *asking]

    async def before_request(self, agent: Agent, request: Request) -> None:
        uses_shell = agent.writes == "workspace" and BASH.name in agent.tools
        if agent.is_lead and uses_shell and self._warming is None:
            self._warming = asyncio.create_task(_start_shell(agent))  # while the model thinks

    async def close(self) -> None:
        if self._warming:
            await self._warming
            await self.session.lead.terminal.close()


async def _start_shell(agent: Agent) -> None:
    with suppress(OutriderError, OSError):  # the first command will meet it again, and report it
        await (await agent.terminal.shell()).start()
