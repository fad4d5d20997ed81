"""A tool is a typed function with a description. Its schema comes from its argument struct."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from outrider.base.errors import ToolError
from outrider.core import arguments
from outrider.core.messages import ToolSchema

if TYPE_CHECKING:
    from outrider.core.agent import Agent
    from outrider.core.session import Session
    from outrider.workspace.shell.session import Ran

A = TypeVar("A")


@dataclass
class ToolResult:
    text: str
    failed: bool = False
    paths: list[Path] = field(default_factory=list)  # the files that it read or edited
    ran: Ran | None = None  # if it was a shell command in the agent's own shell
    unconfined: bool = False  # it was a command that the user let out of the sandbox
    meta: dict[str, Any] = field(default_factory=dict)  # for the UI; the model never sees it

    def add(self, note: str) -> None:
        self.text = f"{self.text}\n{note}"


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    args: type[A]  # a msgspec struct, or `dict` together with `parameters`
    run: Callable[[Call, A], Awaitable[str | ToolResult]]
    listed: bool = False  # in every request; the rest are reached through the lookup tool
    # How the lookup tool names it: with these arguments, by name alone if they are too many to
    # guess, or not at all (None) if another message tells of it when it is needed.
    hint: str | None = ""
    parallel: bool = False  # may run beside the other parallel calls of the same reply
    writes: bool = False  # may change the workspace, so the turn's snapshot must exist first
    groups: tuple[str, ...] = ()  # other names that roles allow or deny it by: edit, task, mcp
    unrestricted: bool = False  # no role or setting takes it away
    parameters: Mapping[str, Any] | None = None
    in_host: bool = False  # dsh has a tool of this name, which `run` calls

    @property
    def schema(self) -> ToolSchema:
        struct: type = self.args
        given = self.parameters or arguments.schema(struct)
        return ToolSchema(self.name, self.description, dict(given))


@dataclass
class Call:
    agent: Agent
    id: int
    tool: Tool[Any]
    arguments: dict[str, Any]
    refusal: ToolError | None = None  # it cannot be run, and this outranks any other complaint
    logged_as: str = ""  # its id in the conversation

    @property
    def session(self) -> Session:
        return self.agent.session

    def path(self, given: str) -> Path:
        return self.session.workspace.path(given)

    async def in_host(self, given: object) -> ToolResult:
        """Run the host's tool of the same name."""
        host = self.session.host
        return ToolResult(*await host.run_tool(self.agent.id, self.id, self.tool.name, given))

    async def run(self) -> ToolResult:
        args = arguments.parse(self.tool.name, self.tool.args, self.arguments)
        ignored = ", ".join(arguments.ignored(self.tool.args, self.arguments))[:200]
        if ignored and "edit" in self.tool.groups:  # `append` or `dry_run`, if dropped, loses data
            raise ToolError(f"Nothing was written: {self.tool.name} does not take {ignored}.")
        outcome = await self.tool.run(self, args)
        result = ToolResult(outcome) if isinstance(outcome, str) else outcome
        if ignored:
            result.add(f"[Ignored, as {self.tool.name} does not take it: {ignored}]")
        return result


def description(module_file: str, name: str | None = None) -> str:
    """The Markdown file beside a module: its namesake, or `name`.md."""
    path = Path(module_file)
    return path.with_name(f"{name or path.stem}.md").read_text(encoding="utf-8").strip()
