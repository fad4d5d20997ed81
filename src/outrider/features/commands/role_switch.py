"""`/role`: who leads the session."""

from collections.abc import Iterable

from outrider.base.errors import UsageError
from outrider.config.catalog.frontmatter import handle
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature


class RoleSwitch(Feature):
    def commands(self) -> Iterable[Command]:
        yield Command("role", "Show the roles, or choose who leads", self._command, "[name]")

    def switch(self, name: str) -> None:
        roles = [role.name for role in self.session.roles() if not role.hidden]
        if self.session.mode.fixed_role:
            raise UsageError(
                f"The {self.session.mode.name} mode has its own lead; leave the role out."
            )
        broken = [role.name for role in self.session.roles() if role.problem]  # `become` says why
        if handle(name) not in (*roles, *broken):
            raise UsageError(f"There is no role {name!r}. Choose from: {', '.join(roles)}.")
        self.session.lead.become(handle(name))

    async def _command(self, agent: Agent, name: str) -> str:
        if name or self.session.mode.fixed_role:
            self.switch(name)
            return f"{agent.role.name} leads from here on."
        return "\n".join(
            f"{'*' if role.name == agent.role.name else ' '} {role.name}: {role.description}"
            for role in self.session.roles()
            if not role.hidden
        )
