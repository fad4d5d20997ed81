"""Asks the user before a command or a fetch reaches a new host, and reports what was refused."""

import re
from collections.abc import Iterable

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.approvals import Approval
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.workspace.sandbox.network.registries import HostPort, endpoint
from outrider.workspace.sandbox.network.rules import Destination, Network, subject

_REACH = "reach "  # begins what a lasting approval covers
_MOST_NAMED = 5
# Parsers disagree on anything else, such as a backslash or a user name before the host.
_PLAIN_URL = re.compile(r"(?i)https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?(?=[/?#]|\Z)")


class SessionNetwork(Network):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.in_turn = False  # a server in the background must not ask after the work has ended
        self.calls: list[Call] = []  # those that are running

    @property
    def open(self) -> bool:
        return self._session.config.network == "open" or self._session.permission == "full-access"

    @property
    def can_ask(self) -> bool:
        return self.in_turn and self._session.user.present

    def patterns(self) -> Iterable[str]:
        yield from self._session.config.allowed_hosts
        granted = self._session.user.granted()
        yield from (line.removeprefix(_REACH) for line in granted if line.startswith(_REACH))

    async def ask(self, destination: Destination) -> bool | None:
        name = _printable(subject(destination))
        if isinstance(destination, HostPort):
            question = f"Let the agent connect to {destination}?"
        else:
            question = f"Let the agent use the socket {name}? Its service may act with your rights."
        # With several running, nothing shows which of them connects.
        asked = (call.arguments.get(key) for call in self.calls for key in ("command", "url"))
        detail = "\n".join(text for text in asked if isinstance(text, str))
        covers = () if re.search(r"[*?\[]", name) else (f"{_REACH}{name}",)  # it would be a pattern
        agent = self.calls[0].agent if self.calls else self._session.lead
        approval = Approval(question, detail, "bash", covers=covers)
        decision = await self._session.user.approve(approval, agent)
        return bool(decision) if decision.answered else None


class NetworkRules(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._network = session.workspace.network = SessionNetwork(session)
        self._unasked: dict[str, None] = {}  # refused in this turn, as nobody was there

    async def turn_started(self, agent: Agent) -> None:
        self._network.in_turn = True

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.tool.name not in ("bash", "job", "web_fetch"):
            return await run()
        network = self._network
        network.calls.append(call)
        try:
            if call.tool.name == "web_fetch" and not network.open:
                await self._permit_fetch(str(call.arguments.get("url")))
            result = await run()
        finally:
            network.calls.remove(call)
            if not network.calls:  # an approval for once is spent; a refusal holds for the turn
                network.answers = {name: yes for name, yes in network.answers.items() if not yes}
        if refusals := self._refusals():
            result.add(refusals)
        return result

    async def before_step(self, agent: Agent, step: Step) -> None:
        if agent is self.session.lead and not self._network.calls and (said := self._refusals()):
            agent.tell(said)  # to the check, or to a job

    async def turn_ended(self, agent: Agent) -> None:
        if agent is not self.session.lead:
            return
        network = self._network
        network.in_turn, network.answers = False, {}
        for question in list(network.waiting):
            question.cancel()
        self._refusals()
        if self._unasked:
            agent.turn.warnings.append(
                f"The sandbox refused {_listed(self._unasked)}, as nobody was there to ask. To "
                f"allow it, {self._allowing(self._unasked)}."
            )
            self._unasked.clear()

    async def _permit_fetch(self, url: str) -> None:
        """dsh follows a redirect only within the same host."""
        plain = _PLAIN_URL.match(url)
        if not (target := plain and endpoint(plain[0])):
            raise ToolError("Give an http or https URL with an ASCII host name and no login.")
        if not await self._network.permit(target):
            raise ToolError(self._refusals().strip("[]"))

    def _allowing(self, hosts: Iterable[str]) -> str:
        flag = f"rerun with --allow-host {next(iter(hosts))} or "
        return flag * self.session.advice.has_flags + "add it to allowed_hosts in config.toml"

    def _refusals(self) -> str:
        """What the model has not been told yet."""
        refused, self._network.refused = self._network.refused, {}
        by_user = {_printable(subject(each)): None for each, asked in refused.items() if asked}
        unasked = {_printable(subject(each)): None for each, asked in refused.items() if not asked}
        self._unasked |= unasked
        notes = []
        if by_user:
            notes.append(f"[The user refused {_listed(by_user)}. Do not try another way there.]")
        if unasked:
            notes.append(
                f"[The sandbox refused {_listed(unasked)}, and nobody is there to ask. If it is "
                f"needed, tell the user to {self._allowing(unasked)}.]"
            )
        return "\n".join(notes)


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MOST_NAMED} more" if len(every) > _MOST_NAMED else ""
    return ", ".join(every[:_MOST_NAMED]) + more


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)
