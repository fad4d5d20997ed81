"""A stop stays a stop, across restarts too, until the user speaks."""

from collections.abc import Iterable, Sequence

from outrider.core.agent import Agent, State
from outrider.core.feature import ALL, Command, Feature, Halt, Step
from outrider.workspace.shell.jobs import Job


class Stopped(State):
    key = "stopped"
    stopped: bool = False


class Stop(Feature):
    precedes = (ALL,)  # so that a stopped session does nothing else
    _spared: Sequence[Job] = ()  # such as a dev server that the user had started a turn ago

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            request = self.session.request
            self._spared = agent.terminal.jobs.running() if request and request.keeps_jobs else ()
        elif agent.turn.direct and agent.turn.words:
            self.session.lead.save(Stopped(False))

    def commands(self) -> Iterable[Command]:
        about = "Stop all agents until you speak again"
        yield Command("stop-continuation", about, self._command, "[reason]")

    async def stop(self) -> None:
        """End the lead's turn, and with it every child and job."""
        lead, front = self.session.lead, self.session.front
        try:
            lead.save(Stopped(True))
        finally:  # the command to be stopped may be what filled the disk
            for agent in dict.fromkeys([lead, front]):
                await self.session.host.cancel(agent.id)
                await agent.turn.ended.wait()
            await lead.terminal.jobs.close(self._spared)

    async def _command(self, agent: Agent, arguments: str) -> str:
        self._spared = ()
        await self.stop()
        return "Stopped. Nothing more runs until you send a message."

    async def user_spoke(self, agent: Agent, words: str) -> None:
        if agent.state(Stopped).stopped:
            agent.save(Stopped(False))

    async def before_step(self, agent: Agent, step: Step) -> None:
        if self.session.lead.state(Stopped).stopped:
            raise Halt("stopped", "Stopped. Send a message to go on.")

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead and agent.turn.status == "stopped":
            await agent.terminal.jobs.close(self._spared)
            agent.save(Stopped(True))
