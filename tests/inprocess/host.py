"""A `Host` that needs no Node. What only dsh's own plugins do is refused."""

import asyncio

from inprocess.agent import HostedAgent
from inprocess.log import Log
from outrider.base.rpc import RemoteError
from outrider.core.messages import USER, AgentInfo
from outrider.core.models.route import DEEPSEEK, DEEPSEEK_EFFORTS, Offer
from outrider.hosts.dsh.minimal import minimal

DEEPSEEK_MODELS = ("deepseek-flash", "deepseek-v4-pro")


class InProcessHost:
    def __init__(self, providers, logs):
        """`logs` maps agents to their `Log`, and outlives a restart as dsh's files do."""
        self.providers, self._logs = providers, logs
        self.loop = None  # set once the sessions, which need the host, exist
        self._agents = {}
        self._notices = set()

    def notify(self, work):
        """As over the bridge, nobody waits for the answer."""
        task = asyncio.create_task(work)
        self._notices.add(task)
        task.add_done_callback(self._notices.discard)

    def window(self, offer):
        provider = offer and self.providers.get(offer.route.provider)
        return provider and provider.context_window

    async def close(self):
        await asyncio.gather(*(agent.cancel() for agent in self._agents.values()))
        await asyncio.gather(*self._notices, return_exceptions=True)

    async def open_session(self, id, cwd, *, resume, mode=None):
        if resume and id not in self._logs:
            raise RemoteError(f"Session {id} began in the real dsh, so it needs `world`")
        self._logs.setdefault(id, Log())
        self._open(AgentInfo(id, str(cwd)))

    async def fork_session(self, id, branch):
        assert branch.cwd and branch.turns is None, "Only attempts fork here. Use `world`."
        self._logs[id] = self._logs[branch.source].fork()
        self._open(AgentInfo(id, branch.cwd))

    def _open(self, info):
        if info.id not in self._agents:
            self._agents[info.id] = HostedAgent(self, info, self._logs[info.id])
        return self._agents[info.id]

    async def close_session(self, id):
        if id in self._agents:
            await self.cancel(id)

    async def prompt(self, agent, text, images=()):
        await self._agents[agent].say(USER, text)

    async def cancel(self, agent):
        if agent in self._agents:
            await self._agents[agent].cancel()

    async def transcript(self, agent):
        return list(self._logs[agent].transcript())

    async def compact(self, agent, wish=""):
        return await self._agents[agent].compact()

    async def run_child(self, parent, id, label, text, start):
        if start != "resume":
            self._logs[id] = self._logs[parent].fork() if start == "fork" else Log()
        elif id not in self._logs:
            raise RemoteError(f"Subagent {id} has no log.")
        child = self._open(AgentInfo(id, self._agents[parent].info.cwd, parent))
        if start == "resume":
            await child.say("parent", f"Agent {parent} sent a message: \n{text}")
        else:
            await child.say(USER, text)

    async def tools(self, agent):
        return []

    async def minimal(self):
        return minimal()

    async def models(self):
        offers = [Offer(DEEPSEEK, model, DEEPSEEK_EFFORTS) for model in DEEPSEEK_MODELS]
        return offers + [Offer(name, m) for name, p in self.providers.items() for m in p.models]

    async def ask(self, agent, questions):
        return None

    async def _needs_dsh(self, *_, **__):
        raise RemoteError("The in-process host cannot do this. Use the `world` fixture.")

    run_tool = run_workflow = _needs_dsh
    store_images = steer = context = _needs_dsh
