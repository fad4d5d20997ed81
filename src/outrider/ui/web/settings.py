"""The Roles and Delegation pages. They edit the user's config.toml and never show its secrets."""

import dataclasses
import shlex
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from outrider.base.errors import UsageError
from outrider.base.methods import Methods
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.roles import WORKER, Role, load_roles
from outrider.config.edit import parse_value, update
from outrider.config.keys import Key
from outrider.config.load import load, masked, user_file
from outrider.config.schema import AgentSettings, Config, Effort, RoleSettings
from outrider.config.secrets import MASK
from outrider.core.messages import HostRoute
from outrider.core.models.default import default_route
from outrider.core.models.roles import role_chain, role_settings
from outrider.core.session import Services
from outrider.ui.web.chat import Nothing, in_order

RUNS = 100
_NO_PROJECT = Path("/")


class SettingEdit(Struct):
    key: list[str]  # below the role, category or agent
    value: str | list[str] | None  # as typed. Empty text, like None, brings back the default.


class SettingsForm(Struct):
    table: Literal["roles", "categories", "agents"]
    name: str
    edits: list[SettingEdit]


class Named(Struct):
    name: str


class Hosted(Struct):
    default: HostRoute | None = None  # the model of a new chat


class SettingsPages:
    def __init__(self, services: Services) -> None:
        self._services = services

    def register(self, methods: Methods) -> None:
        methods.add("page.roles", Hosted, self.roles)
        methods.add("page.agents", Nothing, self.agents)
        methods.add("page.save", SettingsForm, self.save)
        methods.add("page.health", Named, self.health)
        methods.add("page.try", Named, self.try_model)

    def _config(self) -> Config:
        return load(_NO_PROJECT, self._services.flags)

    async def roles(self, hosted: Hosted) -> dict[str, Any]:
        config, roles = self._config(), load_roles(_NO_PROJECT)
        offers = await self._services.host.models()
        session = default_route(config, offers, hosted.default.route() if hosted.default else None)

        def entry(role: Role, category: str | None = None) -> dict[str, Any]:
            lead = role.kind != "subagent" and category is None
            chain = role_chain(role, config, offers, session, category=category, lead=lead)
            own = config.categories.get(category) if category else config.roles.get(role.name)
            inherited = role_settings(config, role.name).max_steps if category else None
            about = CATEGORIES.get(category) or config.categories[category] if category else role
            return {
                "name": category or role.name,
                "description": about.description,
                "settings": own or RoleSettings(),
                "routes": [route.name for route in chain.routes],
                "notes": chain.notes,
                "max_steps": inherited or role.max_steps,
            }

        return {
            "file": str(user_file()),
            "models": [f"{offer.provider}/{offer.model}" for offer in offers],
            "efforts": get_args(Effort),
            "roles": [entry(role) for role in in_order(roles.values())],
            "categories": [entry(roles[WORKER], name) for name in CATEGORIES | config.categories],
        }

    async def agents(self, _: Nothing) -> dict[str, Any]:
        from outrider.features.delegation.probes import cached_models

        config = self._config()
        agents = [
            {
                "name": name,
                "settings": shown | {"command": shlex.join(shown["command"])},
                "models": cached_models(name, config.agents[name]) or (),
            }
            for name, shown in masked(config)["agents"].items()
        ]
        runs = self._services.store.history.delegations(RUNS)
        return {"file": str(user_file()), "agents": agents, "runs": runs}

    async def save(self, form: SettingsForm) -> None:
        values: dict[Key, object | None] = {}
        for edit in form.edits:
            key, value = (form.table, form.name, *edit.key), edit.value
            if isinstance(value, str) and MASK in value:
                raise UsageError(f"{edit.key[-1]} has a hidden part. Type it out in full.")
            if isinstance(value, str):
                values[key] = parse_value(value.strip(), key) if value.strip() else None
            else:
                values[key] = value
        update(user_file(), values, project=False)

    async def health(self, agent: Named) -> dict[str, Any]:
        from outrider.features.delegation.probes import health

        return dataclasses.asdict(await health(agent.name, self._agent(agent.name)))

    async def try_model(self, agent: Named) -> dict[str, Any]:
        from outrider.features.delegation.probes import try_model

        outcome = await try_model(agent.name, self._agent(agent.name))
        failure = msgspec.to_builtins(outcome.failure)
        return {"model": outcome.model, "seconds": outcome.seconds, "failure": failure}

    def _agent(self, name: str) -> AgentSettings:
        if (settings := self._config().agents.get(name)) is None:
            raise UsageError(f"There is no agent {name!r} under [agents] in {user_file()}.")
        return settings
