"""`subagent_opencode` for the agents of dsh's own modes, which have no session of ours."""

import asyncio
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from outrider.base.methods import Methods
from outrider.config.load import load
from outrider.core.approvals import decide
from outrider.core.messages import AgentInfo
from outrider.core.session import Services
from outrider.features.delegation.feature import OPENCODE, delegates

if TYPE_CHECKING:
    from outrider.features.delegation.outcome import PermissionRequest


class GuestTask(Struct):
    agent: AgentInfo
    task: str
    label: str = ""


class Guests:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._asking = asyncio.Lock()

    def register(self, methods: Methods) -> None:
        methods.add("delegate", GuestTask, self.delegate)

    async def delegate(self, task: GuestTask) -> dict[str, object]:
        from outrider.features.delegation.recorded import Recorded
        from outrider.features.delegation.standalone import Standalone

        cwd, id = Path(task.agent.cwd).resolve(), os.urandom(6).hex()
        run = Recorded(
            store=self._services.store,
            config=load(cwd, self._services.flags),
            name=OPENCODE,
            task=task.task,
            cwd=cwd,
            session=id,
            task_id=id,
            label=task.label,
            may_write=lambda: task.agent.permission != "read-only",
            ask=functools.partial(self._ask, task.agent),
        )
        result = await Standalone(run).perform(delegates(self._services))
        text = "\n".join(filter(None, [result.reason, *result.warnings, result.answer]))
        return {"text": text or "(no answer)", "failed": result.status != "done"}

    async def _ask(self, agent: AgentInfo, request: "PermissionRequest") -> bool:
        question = request.approval.as_question()
        async with self._asking:
            answers = await self._services.host.ask(agent.parent or agent.id, [question])
        return bool(answers and decide(answers[0]))
