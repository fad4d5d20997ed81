"""`council`: one question to independent members. Code counts the verdicts, not the chair."""

import asyncio
import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import msgspec

from outrider.base.errors import ToolError
from outrider.core.agent import Agent, Identity
from outrider.core.children import Report
from outrider.core.feature import Feature
from outrider.core.forms import Form
from outrider.core.models.route import DEEPSEEK
from outrider.core.tool import Call, Tool, ToolResult, description

CHAIR, MEMBER = "athena", "council-member"
DESCRIPTION = description(__file__)
VERDICTS = ("approve", "approve with changes", "reject")
ANGLES = {
    "correctness": "false premises, missed cases and ways to fail",
    "simplicity": "needless parts, cost, and what a plainer way would lose",
    "risk": "security, data loss, compatibility and the cost of reversal",
}


class Args(msgspec.Struct):
    question: str
    options: Annotated[list[str], msgspec.Meta(max_length=20)] = []


class Council(Feature):
    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        listed = agent.role.name == CHAIR
        yield Tool("council", DESCRIPTION, Args, self._ask, listed=listed, groups=("task",))

    async def _ask(self, call: Call, args: Args) -> ToolResult:
        if not args.question.strip():
            raise ToolError("question is empty. The members see nothing else, so say it all there.")
        children, choices = self.session.children, args.options or VERDICTS
        members = [
            children.create(call.agent, Identity(MEMBER, angle, writes="nothing"))
            for angle in ANGLES
        ]
        for member, model in zip(members, itertools.cycle(await self._models(members[0]))):
            member.identity.model = model
            member.save(member.identity)
        forms = [Form.choice("verdict", choices) for _ in members]
        reports = await asyncio.gather(
            *(
                children.run(member, f"{args.question}\n\nYour angle: {angle}.", form=form)
                for member, angle, form in zip(members, ANGLES.values(), forms, strict=True)
            )
        )
        parts = [f"{angle}: {report}" for angle, report in zip(ANGLES, reports, strict=True)]
        text = "\n\n".join([_tally(reports, forms), *parts])
        return ToolResult(text, all(report.failed for report in reports))

    async def _models(self, member: Agent) -> list[str]:
        """The member's chain. Unless the user set that, the other models that they set up too."""
        routing = self.session.routing
        names = [route.name for route in (await routing.chain(member)).routes]
        if member.settings.model or member.settings.fallbacks is not None:
            return names if member.settings.fallbacks else names[:1]
        # Not a gateway's whole catalogue, in which any model may be unfit or very dear.
        own = {DEEPSEEK, *(name for name, p in self.session.config.providers.items() if p.models)}
        names += [f"{o.provider}/{o.model}" for o in await routing.reachable() if o.provider in own]
        return list(dict.fromkeys(names))


def _tally(reports: Sequence[Report], forms: Sequence[Form]) -> str:
    votes: dict[str | None, list[str]] = {}
    for angle, report, form in zip(ANGLES, reports, forms, strict=True):
        vote = None if report.failed else form.get("verdict")
        votes.setdefault(vote, []).append(angle)
    silent = votes.pop(None, [])
    if len(votes) > 1:
        lines = ["The council disagrees."]
    elif silent:
        lines = ["The council is incomplete."]
    else:
        lines = ["The council is unanimous."]
    counted = [*sorted(votes.items(), key=lambda vote: -len(vote[1])), ("no verdict", silent)]
    lines += [f"{vote}: {len(who)} ({', '.join(who)})" for vote, who in counted if who]
    if len({report.model for report in reports if not report.failed}) == 1:
        lines.append("All who answered ran on the same model, so they may share a mistake.")
    return "\n".join(lines)
