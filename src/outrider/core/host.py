"""What Outrider asks of the program that runs the agent loop."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal, Protocol

from outrider.core.messages import AgentCall, Answer, Minimal, Part, ScriptResult, ToolSchema
from outrider.core.models.route import Offer, Route
from outrider.core.results import Branch, Image, Question, Said

Start = Literal["spawn", "fork", "resume"]
RunAgent = Callable[[AgentCall], Awaitable[Answer]]


class Host(Protocol):
    """The other direction is `loop.steps.Loop`, which the host calls as its agents work."""

    async def open_session(
        self, id: str, cwd: Path, *, resume: bool, mode: str | None = None
    ) -> None:
        """A new log names its `mode`, in which the web UI then opens it."""

    async def close_session(self, id: str) -> None: ...

    async def fork_session(self, id: str, branch: Branch) -> None:
        """Open a new session with a copy of another's log."""

    async def store_images(self, images: Sequence[Image], route: Route) -> list[object]:
        """For `prompt` and `steer`. Raises UsageError if the model cannot see them."""

    async def prompt(self, agent: str, text: str, images: Sequence[object] = ()) -> None:
        """Say `text` as the user, and wait until the agent is idle and its log is saved."""

    async def steer(self, agent: str, text: str, images: Sequence[object] = ()) -> bool:
        """Say `text` as the user before the next step. False if no turn is under way."""

    async def cancel(self, agent: str) -> None:
        """Abort the agent's turn and wait until it is idle. Only a page keeps queued messages."""

    async def transcript(self, agent: str) -> list[Said]:
        """The whole conversation as the user saw it, what has been compacted included."""

    async def context(self, agent: str) -> list[Part]:
        """What its next request would hold."""

    async def compact(self, agent: str, wish: str = "") -> bool:
        """Whether there was enough to summarise. `wish` is told to the model that summarises."""

    async def run_child(self, parent: str, id: str, label: str, text: str, start: Start) -> None:
        """Returns when the child has ended, and stops it when cancelled."""

    async def tools(self, agent: str) -> list[ToolSchema]:
        """Every tool registered for the agent, the host's own and placeholders for ours."""

    async def run_tool(
        self, agent: str, call: int, name: str, arguments: object
    ) -> tuple[str, bool]:
        """Run one of the host's tools as part of `call`. Gives its text, and whether it failed."""

    async def run_workflow(
        self, script: str, args: object, confine: Sequence[str], run_agent: RunAgent
    ) -> ScriptResult:
        """`confine` goes before the command of the script's process."""

    async def minimal(self) -> Minimal:
        """The persona and tool pair that anchoring opens with."""

    async def models(self) -> list[Offer]:
        """The models of every provider that has its credentials."""

    async def ask(self, agent: str, questions: Sequence[Question]) -> list[str] | None:
        """Ask in the host's own UI. None if nobody is there, or the user dismissed them."""
