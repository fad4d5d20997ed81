"""Calls that keep failing, whatever their arguments, get one warning, then end the turn."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from outrider.base.phrases import clipped, short, some
from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.limits.repeats import is_waiting, without_noise

# In tenths of a failure.
WARN, STALL = 150, 300
_FAILURE, _ANSWER = 10, 1  # a search with no match, or a poll, answers by failing
_NEWS, _EDIT = 5, 20  # what a success that is no repetition makes up for
_MOST_IN_A_STEP = 30  # the calls of one reply are written before any of their results is read
_LOOK = 50  # failed commands, after which the files are looked at for progress

_ASKS = re.compile(
    r"(?:^|[;&|\n])\s*(?:git |xargs )?"
    r"(?:[ef]?grep|rg|ag|pgrep|diff|cmp|test|\[\[?|which|command -v) "
    r"""(?:[^;&|\n'"]|&\d|'[^']*'|"[^"]*")*$"""
)


@dataclass
class _Account:
    """One agent's failures, less what its successes have made up for."""

    refused: int = 0  # calls that a tool could not carry out
    commands: int = 0  # commands that failed since the files last took a new state
    step: tuple[int, int] = (0, 0)  # the latest with a failure, and what it has added
    warned_at: int | None = None  # the step
    tools: Counter[str] = field(default_factory=Counter)  # how often each has failed
    seen: set[int | str] = field(default_factory=set)  # results, edits and states of the files

    @property
    def owed(self) -> int:
        return self.refused + self.commands

    def is_new(self, fact: int | str) -> bool:
        new = fact not in self.seen
        self.seen.add(fact)
        return new

    def charge(self, step: int, amount: int, *, command: bool) -> None:
        added = self.step[1] if self.step[0] == step else 0
        amount = min(amount, _MOST_IN_A_STEP - added)
        self.step = step, added + amount
        self.commands += amount * command
        self.refused += amount * (not command)

    def credit(self, amount: int) -> None:
        rest = max(0, amount - self.refused)
        self.refused, self.commands = max(0, self.refused - amount), max(0, self.commands - rest)
        if not self.owed:
            self.warned_at = None
            self.tools.clear()


class FailureBreaker(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._accounts: defaultdict[str, _Account] = defaultdict(_Account)

    async def user_spoke(self, agent: Agent, words: str) -> None:
        self._accounts.pop(agent.id, None)

    async def turn_ended(self, agent: Agent) -> None:
        self._accounts.pop(agent.id, None)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result, agent = await run(), call.agent
        account, step = self._accounts[agent.id], agent.turn.steps
        code = result.ran.exit_code if result.ran else 0
        if not result.failed and code == 0:
            if account.owed and "edit" in call.tool.groups:
                account.credit(_EDIT * account.is_new(hash(repr(call.arguments))))
            elif account.owed:
                account.credit(_NEWS * account.is_new(hash(without_noise(result.text[:2000]))))
            return result
        asks = code == 1 and _ASKS.search(str(call.arguments.get("command"))[-500:])
        answers = not result.failed and (asks or is_waiting(call.tool.name, call.arguments))
        account.charge(step, _ANSWER if answers else _FAILURE, command=not result.failed)
        account.tools[call.tool.name] += 1
        if not result.failed and account.commands >= _LOOK and await self._moved_on(account):
            account.commands = 0
            account.credit(0)
        if account.warned_at is None and account.owed >= WARN:
            account.warned_at = step
            agent.tell(
                "Your calls keep failing. Read the errors and change your approach, or report "
                "what blocks you; if this goes on, your turn is ended."
            )
        elif account.owed >= STALL and account.warned_at != step and not agent.turn.halt:
            names = some((short(name) for name, _ in account.tools.most_common()), 3)
            why = f"{agent.role.name} made {account.tools.total()} calls that failed ({names})"
            last = clipped(" ".join(result.text[:1000].split()), 200)
            agent.turn.halt = Halt("stalled", f"{why}, with no progress. The last: {last}")
        return result

    async def _moved_on(self, account: _Account) -> bool:
        """To change the files and see a command fail again is how debugging goes."""
        changes = self.session.changes
        if not changes.before or changes.untracked:
            return False
        files = await changes.now()
        return files != changes.before and account.is_new(files)
