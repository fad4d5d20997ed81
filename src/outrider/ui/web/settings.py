"""The Roles and Delegation pages. They edit the user's config.toml and never show its secrets."""

import contextlib
import dataclasses
import shlex
import time
from pathlib import Path
from typing import Any, get_args

import msgspec
import psutil
from msgspec import Struct

from outrider.base.errors import UsageError
from outrider.base.methods import Methods
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.roles import WORKER, load_roles
from outrider.config.edit import update
from outrider.config.load import load, masked, user_file
from outrider.config.schema import AgentSettings, Config, Effort, RoleSettings
from outrider.core.messages import AgentInfo, HostRoute
from outrider.core.models.default import default_route
from outrider.core.models.roles import role_chain, role_settings
from outrider.core.session import Services
from outrider.core.store.history import AgentRecord
from outrider.features.delegation.feature import OPENCODE
from outrider.runtime.view.activity import Activity
from outrider.ui.web.chat import Nothing, in_order
from outrider.ui.web.forms import FieldError, SettingsForm, changes

RUNS = 100
_NO_PROJECT = Path("/")
_SHOWN = ("model", "effort", "fallbacks", "ultrawork", "max_steps")


class FromChat(Struct, kw_only=True):
    agent: AgentInfo | None = None  # of the chat behind the settings

    @property
    def project(self) -> Path:
        return Path(self.agent.cwd) if self.agent else _NO_PROJECT


class Named(FromChat):
    name: str


class Hosted(FromChat):
    default: HostRoute | None = None  # the model of a new chat


class SettingsPages:
    def __init__(self, services: Services, activity: Activity) -> None:
        self._services, self._activity = services, activity

    def register(self, methods: Methods) -> None:
        methods.add("page.roles", Hosted, self.roles)
        methods.add("page.agents", Nothing, self.agents)
        methods.add("page.runs", Nothing, self.runs)
        methods.add("page.save", SettingsForm, self.save)
        methods.add("page.health", Named, self.health)
        methods.add("page.try", Named, self.try_model)

    def _config(self) -> Config:
        return load(_NO_PROJECT, self._services.flags)

    async def roles(self, hosted: Hosted) -> dict[str, Any]:
        """The user's own settings, beside what comes of them in the chat's project."""
        mine, config = self._config(), load(hosted.project, self._services.flags)
        usual, here = load_roles(_NO_PROJECT), load_roles(hosted.project)
        offers = await self._services.host.models()
        session = default_route(config, offers, hosted.default.route() if hosted.default else None)

        def entry(name: str, category: str | None = None) -> dict[str, Any]:
            role = here.get(name, usual[name])
            lead = role.kind != "subagent" and category is None
            chain = role_chain(role, config, offers, session, category=category, lead=lead)
            own, applied = (
                (c.categories.get(category) if category else c.roles.get(name)) or RoleSettings()
                for c in (mine, config)
            )
            inherited = role_settings(config, name).max_steps if category else None
            about = CATEGORIES.get(category) or mine.categories[category] if category else role
            return {
                "name": category or name,
                "description": about.description,
                "settings": own,
                "disabled": applied.disabled,
                "overridden": [f for f in _SHOWN if getattr(own, f) != getattr(applied, f)],
                "routes": [] if applied.disabled else [route.name for route in chain.routes],
                "notes": [] if applied.disabled else chain.notes,
                "max_steps": inherited or role.max_steps,
            }

        return {
            "file": str(user_file()),
            "models": [f"{offer.provider}/{offer.model}" for offer in offers],
            "efforts": get_args(Effort),
            "roles": [entry(role.name) for role in in_order(usual.values())],
            "categories": [entry(WORKER, name) for name in CATEGORIES | mine.categories],
        }

    async def agents(self, _: Nothing) -> dict[str, Any]:
        from outrider.features.delegation.probes import cached_models

        config = self._config()
        agents = [
            {
                "name": name,
                "removable": name != OPENCODE,
                "settings": shown | {"command": shlex.join(shown["command"])},
                "models": cached_models(name, config.agents[name]) or (),
            }
            for name, shown in masked(config)["agents"].items()
        ]
        return {"file": str(user_file()), "agents": agents}

    async def runs(self, _: Nothing) -> list[dict[str, Any]]:
        return [_run(record) for record in self._services.store.history.delegations(RUNS)]

    async def save(self, form: SettingsForm) -> dict[str, str] | None:
        """Gives the field that is wrong and why, if one is."""
        try:
            if form.new and form.name in self._config().agents:
                raise FieldError("name", "There is an agent of that name already.")
            values = changes(form)
        except FieldError as error:
            return {"field": error.field, "problem": error.problem}
        try:
            update(user_file(), values, project=False)
        except UsageError:
            if values.get((form.table, form.name, "command"), ...) is not None:
                raise
            return {"field": "command", "problem": "The agent needs one."}
        for session in self._activity.live:
            self._activity.touch(session)
        return None

    async def health(self, agent: Named) -> dict[str, Any]:
        from outrider.features.delegation.probes import health

        return dataclasses.asdict(await health(agent.name, self._agent(agent.name), agent.project))

    async def try_model(self, agent: Named) -> dict[str, Any]:
        from outrider.features.delegation.probes import try_model

        outcome = await try_model(agent.name, self._agent(agent.name))
        failure = msgspec.to_builtins(outcome.failure)
        return {"model": outcome.model, "seconds": outcome.seconds, "failure": failure}

    def _agent(self, name: str) -> AgentSettings:
        if (settings := self._config().agents.get(name)) is None:
            raise UsageError(f"There is no agent {name!r} under [agents] in {user_file()}.")
        return settings


def _run(record: AgentRecord) -> dict[str, Any]:
    """One without an outcome is under way for as long as the process that began it lives."""
    status: str = record.status or "interrupted"
    seconds = record.detail["seconds"]
    if record.status is None and (process := record.detail.get("process")):
        with contextlib.suppress(psutil.Error):
            if psutil.Process(process).create_time() <= record.started + 2:  # else it is reused
                status, seconds = "running", time.time() - record.started
    return msgspec.structs.asdict(record) | {"status": status, "seconds": seconds}
