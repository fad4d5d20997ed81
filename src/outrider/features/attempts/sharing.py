"""What the sessions of one task's attempts have in common."""

import asyncio

from outrider.core.arguments import parse
from outrider.core.feature import Feature, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.check.commands import find_test_command
from outrider.features.context.orientation import Beginning
from outrider.features.costs.budget import Budget
from outrider.features.tools.bash import Args


class TakingTurns(Feature):
    """Tests may hold a fixed port or file, so one attempt runs them at a time."""

    def __init__(self, session: Session, testing: asyncio.Lock) -> None:
        super().__init__(session)
        self._testing = testing

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.tool.name == "bash":
            line, check = parse("bash", Args, call.arguments).command, self.session.config.check
            test = await asyncio.to_thread(find_test_command, line, call.agent.terminal.cwd)
            if test or (check and check in line):
                async with self._testing:
                    return await run()
        return await run()


def join(attempt: Session, owner: Session, testing: asyncio.Lock) -> None:
    """One budget, and one person to ask, whose approvals hold for all."""
    budget = owner.feature(Budget)
    attempt.features[:] = [budget if isinstance(f, Budget) else f for f in attempt.features]
    attempt.features.append(TakingTurns(attempt, testing))
    attempt.user = owner.user


def share_prefix(first: Session, attempt: Session) -> None:
    """Asked again, git might run out of time for one attempt, whose prompt would then differ."""
    attempt.lead.save(first.lead.state(Beginning))
