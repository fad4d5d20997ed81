"""Opens each epoch with dsh's minimal persona and tools, and promotes it on the first reply."""

from collections.abc import Iterable, Sequence
from typing import Any

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.feature import ALL, Feature, Step
from outrider.core.messages import Minimal
from outrider.core.session import Session
from outrider.core.tool import Call, Tool
from outrider.features.anchoring.editor import str_replace_editor
from outrider.features.anchoring.phase import (
    EDITOR,
    INSTRUCTIONS_FIRST,
    Phase,
    phase_of,
    prompt_for,
)
from outrider.features.context.feature import INSTRUCTIONS
from outrider.workspace.editing.change import Change

ROLE = "role"  # the topic of a role's instructions, while the system prompt cannot hold them


class Anchoring(Feature):
    follows = (ALL,)  # it replaces the step that the others have built

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._minimal: Minimal | None = None

    def phase(self, agent: Agent) -> Phase:
        session, settings = self.session, self.session.config.anchoring
        leads = agent.role.name == session.lead.role.name  # true of its forks too
        if not settings.enabled or leads != (session.mode.anchors == "lead"):
            return Phase.OFF
        return phase_of(agent.route.model, settings.models, replied=agent.history.replied)

    def briefing(self, agent: Agent) -> str:
        """What an agent must be told of its role, if its next request has only the persona."""
        if self.phase(agent) is not Phase.OPENING or agent.role.name == self.session.mode.role:
            return ""
        return f"{agent.role.prompt}\n\n{agent.settings.prompt_append}".strip()

    def _has_editor(self, agent: Agent) -> bool:
        named = EDITOR in (agent.role.tools or ())
        return named or agent.step.bare or self.phase(agent) is not Phase.OFF

    async def choose_route(self, agent: Agent) -> None:
        if self._minimal is None and self._has_editor(agent):
            self._minimal = await self.session.host.minimal()

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        if self._minimal and self._has_editor(agent):
            yield str_replace_editor(self._minimal.editor)

    async def before_step(self, agent: Agent, step: Step) -> None:
        phase, preset, words = self.phase(agent), self._minimal, agent.turn.words
        if phase is Phase.OFF or preset is None:
            return
        (step.system,) = prompt_for(phase, preset.persona, [step.system])
        if phase is Phase.PROMOTED:
            return
        step.listed = [tool for tool in (preset.bash, preset.editor) if tool.name in agent.tools]
        step.bare = True
        step.spared.add(ROLE)
        first = agent.turn.steps == 1
        if (briefing := self.briefing(agent)) and not (first and words.startswith(briefing)):
            agent.tell(briefing, ROLE)
        if first and words.startswith("/"):
            step.spared.add(None)  # what a slash command stands for is the user's words too

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        held = (note.topic or "" for note in call.agent.untold)
        if call.agent.step.bare and any(topic.startswith(INSTRUCTIONS) for topic in held):
            raise ToolError(INSTRUCTIONS_FIRST)

    async def before_finish(self, agent: Agent) -> str | None:
        """Standing context can wait for the next turn. News, such as a child's result, cannot."""
        if agent.step.bare and any(note.topic is None for note in agent.untold):
            return "Messages for you were held back until now. Take them into account."
        return None
