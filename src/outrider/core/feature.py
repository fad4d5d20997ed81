"""A feature is one behaviour: a small class that overrides a few of these hooks."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from outrider.base.errors import OutriderError
from outrider.base.rights import Writes

if TYPE_CHECKING:
    from outrider.core.agent import Agent
    from outrider.core.messages import Failure, RequestEvent, ResponseEvent, ToolSchema
    from outrider.core.results import Status
    from outrider.core.session import Session
    from outrider.core.tool import Call, Tool, ToolResult
    from outrider.workspace.editing.change import Change
    from outrider.workspace.sandbox.policy import Unreadable

SEND_BACKS = 2
ALL = "*"  # in `follows` or `precedes`
F = TypeVar("F", bound="Feature")
RunTool = Callable[[], Awaitable["ToolResult"]]


class Halt(OutriderError):
    """Raised by a hook to end the agent's turn with this status. No further request is sent."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Step:
    """What the next request will carry. Changing `system` or `listed` costs a cache miss."""

    system: str
    listed: list[ToolSchema]
    bare: bool = False  # send only the user's words, and hold back what the agent was told
    spared: set[str | None] = field(default_factory=set)  # topics that a bare step sends anyway


@dataclass
class ModelRequest:
    """One attempt to reach a model: a step, its retry, or a compaction."""

    id: int
    event: RequestEvent
    text: list[str] = field(default_factory=list)  # the reply so far
    streamed: int = 0  # characters of text, reasoning and tool calls

    @property
    def model(self) -> str:
        return f"{self.event.provider}/{self.event.model}"


@dataclass(frozen=True)
class Command:
    """A slash command. `run` gives the reply to show, or None to let the model take the turn."""

    name: str
    description: str
    run: Callable[[Agent, str], Awaitable[str | None]]
    hint: str = ""


class Feature:
    """One instance serves one session, with all its agents. features.toml gives the order."""

    requires: ClassVar[tuple[type[Feature], ...]] = ()  # those that it calls, through `use`
    follows: ClassVar[tuple[str, ...]] = ()  # names in features.toml whose hooks run before its own
    precedes: ClassVar[tuple[str, ...]] = ()
    only_reminds = False  # its `before_finish` finds no fault with the answer

    def __init__(self, session: Session) -> None:
        self.session = session

    def use(self, kind: type[F]) -> F:
        if kind not in self.requires:
            raise TypeError(f"{type(self).__name__} must name {kind.__name__} in `requires`.")
        return self.session.feature(kind)

    def send_back(self, agent: Agent, text: str, otherwise: Halt | None = None) -> str | None:
        """For `before_finish`: `text`, twice in a turn. After that `otherwise`, or nothing."""
        agent.turn.sent_back[self] += 1
        if agent.turn.sent_back[self] <= SEND_BACKS:
            return text
        if otherwise:
            raise otherwise
        return None

    def saw_progress(self, agent: Agent) -> None:
        """Its send-backs are counted afresh."""
        agent.turn.sent_back[self] = 0

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        """The tools that it adds. Those the agent may not use are dropped afterwards."""
        return ()

    async def discover_tools(self, agent: Agent) -> None:
        """The model is looking for a tool: the moment to fetch any that are slow to list."""

    def subagent_types(self) -> Mapping[str, str]:
        """Names that `task` takes besides the roles. Those with a description are announced."""
        return {}

    async def take_task(
        self, call: Call, kind: str, prompt: str, label: str, task_id: str
    ) -> ToolResult | None:
        """Carry out a `task` call if its kind, or the task it continues, is this feature's."""
        return None

    def commands(self) -> Iterable[Command]:
        return ()

    def writes(self, agent: Agent) -> Writes:
        """The most that the agent may write, as far as this feature is concerned."""
        return "workspace"

    def unreadable(self, agent: Agent) -> Iterable[Unreadable]:
        """What the agent's shell and jobs may not read."""
        return ()

    def turn_expected(self) -> None:
        """A client will probably send the lead a task: the moment to start what is slow to start.

        It is not called before every turn, and no turn may follow.
        """

    async def turn_started(self, agent: Agent) -> None:
        pass

    async def user_spoke(self, agent: Agent, words: str) -> None:
        """The person typed `words` to the lead, to begin a turn or during one."""

    async def choose_route(self, agent: Agent) -> None:
        """Set `agent.route`, before the step's prompt and tools are worked out from it."""

    async def before_step(self, agent: Agent, step: Step) -> None:
        pass

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        """May wait. If any feature raises, the request is not sent."""

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        pass

    def request_failed(self, agent: Agent, failure: Failure) -> bool:
        """True retries on `agent.route`. Otherwise dsh compacts an overflow, or ends the turn."""
        return False

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        """Raise ToolError to refuse the call."""
        return await run()

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        """Sees every edit tool's changes before they are written. Raise ToolError to refuse."""

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> str | None:
        """Text to add to the edit's result."""
        return None

    async def before_finish(self, agent: Agent) -> str | None:
        """The model has stopped. The first feature to give a text sends it back to work."""
        return None

    async def turn_ended(self, agent: Agent) -> None:
        """Runs however the turn ended, last feature first. `agent.turn.status` is settled."""

    async def close(self) -> None:
        pass
