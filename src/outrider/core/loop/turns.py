"""The beginning and the end of an agent's turn."""

import logging

from outrider.base.errors import OutriderError
from outrider.core import events
from outrider.core.agent import Agent, Turn
from outrider.core.messages import Failure
from outrider.core.models.failures import explain
from outrider.workspace.redact import redact

log = logging.getLogger(__name__)


async def start_turn(agent: Agent, words: str) -> None:
    await agent.turn.ended.wait()  # the last one may still be settling
    session, history = agent.session, agent.session.store.history
    asked = agent.is_lead or not (session.children.expects(agent) or _overseen(agent))
    while asked and session.front.turn.direct:  # check and undo follow one turn at a time
        await session.front.turn.ended.wait()
    agent.turn = Turn(words, direct=asked and not (agent.is_lead or session.lead.running))
    parent = agent.parent.id if agent.parent else None
    if agent.is_lead:
        history.begin(session.id, session.workspace.project, session.mode.name, redact(words))
    history.begin_agent(agent.id, session.id, parent, agent.role.name, agent.identity.label)
    agent.emit(events.TurnStarted(parent, text=agent.identity.label))
    for feature in session.features:
        await feature.turn_started(agent)


def _overseen(agent: Agent) -> bool:
    return agent.parent is not None and (agent.parent.running or _overseen(agent.parent))


async def end_turn(agent: Agent, reason: str, failure: Failure | None) -> None:
    """Settle the status from why dsh ended the turn, and let every feature tidy up."""
    session, turn = agent.session, agent.turn
    if turn.ending or turn.ended.is_set():
        await turn.ended.wait()
        return
    turn.ending = True
    if turn.halt:
        turn.status, turn.reason = turn.halt.status, str(turn.halt)
    elif reason == "aborted":
        turn.status, turn.reason = "stopped", "Stopped."
    elif reason != "completed":
        turn.status = "error"
        turn.reason = explain(failure, agent.route, session.config, session.advice)
    try:
        for feature in reversed(session.features):
            try:
                await feature.turn_ended(agent)
            except Exception as error:  # the others must still run: they end processes
                if not isinstance(error, OutriderError):
                    log.exception("%s failed", type(feature).__name__)
                agent.warn(str(error))
        if not agent.is_lead:
            await agent.terminal.close()
        session.store.history.end_agent(agent.id, turn.status)
        if agent.is_lead:
            session.store.history.end(session.id, turn.status)
    finally:
        turn.ended.set()
        agent.emit(events.TurnEnded(turn.status, text=turn.reason or ""))
