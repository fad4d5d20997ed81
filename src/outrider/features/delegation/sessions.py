"""Getting a session ready for a task: new or resumed, and on the model that was asked for."""

import asyncio
import difflib
from pathlib import Path

from outrider.config.schema import AgentSettings
from outrider.features.delegation.agent import AgentProcess
from outrider.features.delegation.failures import provider_advice
from outrider.features.delegation.messages import Capabilities, RemoteSession
from outrider.features.delegation.opencode import refuse_plugins
from outrider.features.delegation.outcome import Failed


async def enter(agent: AgentProcess, cwd: Path, resume: str | None) -> tuple[str, RemoteSession]:
    """The session's id and options."""
    able = (await agent.hello()).agent_capabilities or Capabilities()
    await asyncio.to_thread(refuse_plugins, agent.version, cwd)
    if resume and resume in agent.sessions:
        return resume, agent.sessions[resume]
    if not resume:
        state = await agent.call("session/new", RemoteSession, cwd=str(cwd), mcpServers=[])
        if not (session := state.session_id):
            raise agent.reject("started a session without an id")
    else:
        if (able.session_capabilities or {}).get("resume") is not None:
            method = "session/resume"
        elif able.load_session:
            method = "session/load"
        else:
            raise Failed("session", f"{agent.name} cannot resume a session. Start a new task.")
        try:
            state = await agent.call(
                method, RemoteSession, sessionId=resume, cwd=str(cwd), mcpServers=[]
            )
        except Failed as failed:
            if failed.failure.category != "error":
                raise
            message = f"Session {resume} could not be resumed; start a new task. {failed}"
            raise Failed("session", message) from None
        session = resume
    agent.sessions[session] = state
    return session, state


async def choose_model(
    agent: AgentProcess, session: str, state: RemoteSession, settings: AgentSettings
) -> str | None:
    """The model in use. Given one that it lacks, opencode would quietly pick another."""
    name, option = agent.name, state.model
    if option is None:
        if settings.model:
            message = f"{name} offers no choice of model over ACP. Remove agents.{name}.model."
            raise Failed("model-unavailable", message)
        return None
    if not option.values:
        raise Failed("auth", f"{name} has no provider. {provider_advice(name)}")
    for key, model in (("model", settings.model), ("small_model", settings.small_model)):
        if model and model not in option.values:
            near = ", ".join(difflib.get_close_matches(model, option.values, n=5, cutoff=0))
            raise Failed(
                "model-unavailable",
                f"{name} does not offer {model}. Set agents.{name}.{key} to one that it does, "
                f"such as {near}. Is the provider missing? {provider_advice(name)}",
            )
    if not settings.model:
        return str(option.current_value)
    # Even if it seems to be selected: the agent may have changed it since we last heard.
    choice = {"sessionId": session, "configId": option.id, "value": settings.model}
    now = (await agent.call("session/set_config_option", RemoteSession, **choice)).model
    if not now or now.current_value != settings.model:
        raise substituted(name, settings.model, str(now.current_value) if now else "another model")
    return settings.model


def substituted(name: str, wanted: str, used: str) -> Failed:
    return Failed(
        "model-unavailable",
        f"{name} chose {used} in place of {wanted} and was stopped. Check agents.{name}.model.",
    )
