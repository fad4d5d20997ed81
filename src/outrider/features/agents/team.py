"""`team`: parallel workers who cannot overwrite each other's edits.

A member's shell is read-only, so its every change passes `before_edit`. Opening just its own
files to the shell would not hold: a sandbox cannot grant a file that is new or is replaced.
"""

import asyncio
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from outrider.base.errors import ToolError
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.agents.workers import require_builder, worker
from outrider.workspace.editing.change import Change
from outrider.workspace.sandbox.policy import real

DESCRIPTION = description(__file__)


class Owned(State):
    """A member's files and folders. They still bind it in a follow-up, after a restart too."""

    key = "owned"
    paths: list[str] = msgspec.field(default_factory=list)


class Member(msgspec.Struct):
    prompt: Annotated[str, msgspec.Meta(min_length=1)]
    files: Annotated[list[str], msgspec.Meta(min_length=1, max_length=200)]
    category: str = ""


class Args(msgspec.Struct):
    members: Annotated[list[Member], msgspec.Meta(min_length=1, max_length=8)]


class Team(Feature):
    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        if agent.role.writes == "workspace":
            yield Tool("team", DESCRIPTION, Args, self._run, groups=("task",))

    async def _run(self, call: Call, args: Args) -> ToolResult:
        require_builder(call)
        children = self.session.children
        shares = [[self._path(call, name) for name in member.files] for member in args.members]
        self._require_apart(shares)
        identities = [
            worker(self.session, member.prompt, member.category) for member in args.members
        ]
        work = []
        for member, identity, paths in zip(args.members, identities, shares, strict=True):
            identity.writes = "edits"
            child = children.create(call.agent, identity)
            child.save(Owned([str(path) for path in paths]))
            terms = (
                f"You are one of a team. You may change only {self._names(paths)}, and only with "
                "the edit tools: your shell is read-only. Report any change needed elsewhere."
            )
            work.append(children.run(child, f"{member.prompt}\n\n{terms}"))
        reports = await asyncio.gather(*work)
        return ToolResult("\n\n".join(map(str, reports)), all(r.failed for r in reports))

    def _path(self, call: Call, name: str) -> Path:
        given = name.strip().removesuffix("/**").removesuffix("/*")
        path = real(call.path(given))
        if not given or "*" in given or not path.is_relative_to(self.session.workspace.root):
            raise ToolError(f"files takes files and folders in the project, not {name!r}.")
        return path

    def _require_apart(self, shares: list[list[Path]]) -> None:
        for (one, first), (other, second) in itertools.combinations(enumerate(shares, 1), 2):
            shared = [p for p in first if _within(p, second)]
            if shared := shared or [p for p in second if _within(p, first)]:
                raise ToolError(
                    f"Members {one} and {other} would share {self._names(shared)}. Give each file "
                    "to one member, or change it yourself first. Nobody was started."
                )

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        line: list[Agent] = [call.agent]
        while parent := line[-1].parent:
            line.append(parent)
        targets = [
            p for p in map(_target, changes) if not p.is_relative_to(self.session.workspace.scratch)
        ]
        for agent in self.session.agents.values():
            if agent.identity.writes != "edits" or not (agent in line or agent.running):
                continue
            owned = [Path(path) for path in agent.state(Owned).paths]
            if agent in line:
                if stray := [p for p in targets if not any(map(p.is_relative_to, owned))]:
                    raise ToolError(
                        f"Not written: {self._names(stray)} is not yours. You may change only "
                        f"{self._names(owned)}. Put what else is needed in your report."
                    )
            elif taken := [path for path in targets if _within(path, owned)]:
                raise ToolError(
                    f"Not written: {self._names(taken)} belongs to a team member who is still "
                    f"working (task {agent.id})."
                )

    def _names(self, paths: Iterable[Path]) -> str:
        return ", ".join(self.session.workspace.name(path) for path in paths)


def _target(change: Change) -> Path:
    """The directory entry that a change really replaces."""
    path = change.path
    return real(path.parent) / path.name if change.link or change.was_link else real(path)


def _within(path: Path, owned: Iterable[Path]) -> bool:
    """Whatever the letter case, as some file systems ignore it."""
    text = f"{path}/".casefold()
    return any(text.startswith(f"{each}/".casefold()) for each in owned)
