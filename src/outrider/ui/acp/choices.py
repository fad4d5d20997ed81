"""What can be chosen for a session in the editor: mode, role, model and permission."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from acp import schema

from outrider.base.errors import UsageError
from outrider.config.catalog.modes import load_modes
from outrider.config.catalog.roles import load_roles
from outrider.config.load import load
from outrider.core.agent import Identity
from outrider.core.models.default import expected_offers
from outrider.core.store.history import SessionHistory

AUTOMATIC = "auto"
_PERMISSIONS = {
    "read-only": "Agents change nothing",
    "workspace-write": "Agents write in this folder, and ask to write elsewhere",
    "full-access": "No sandbox",
}


@dataclass
class Choices:
    history: SessionHistory
    session: str
    cwd: Path
    mode: str
    begun: bool  # a conversation keeps its mode
    role: str | None = None  # chosen, and not yet passed on
    flags: dict[str, Any] = field(default_factory=dict)

    def options(self) -> list[schema.SessionConfigOptionSelect]:
        return [
            schema.SessionConfigOptionSelect(
                type="select",
                id=id,
                name=id.capitalize(),
                category=id if id in ("mode", "model") else None,
                current_value=current,
                options=[
                    schema.SessionConfigSelectOption(value=value, name=value, description=about)
                    for value, about in values.items()
                ],
            )
            for id, (current, values) in self._offered().items()
        ]

    def modes(self) -> schema.SessionModeState:
        """For editors that predate options."""
        modes = [
            schema.SessionMode(id=name, name=name, description=about)
            for name, about in self._offered()["mode"][1].items()
        ]
        return schema.SessionModeState(current_mode_id=self.mode, available_modes=modes)

    def choose(self, option: str, value: object) -> None:
        offered = self._offered()
        if option not in offered:
            raise UsageError(f"There is no option {option!r}; there are: {', '.join(offered)}.")
        if option == "mode" and self.begun and value != self.mode:
            raise UsageError(f"This session is in {self.mode} mode. Start a new one to change it.")
        if value not in (values := offered[option][1]):
            raise UsageError(f"There is no {option} {value!r}. Choose from: {', '.join(values)}.")
        if option == "mode":
            self.mode, self.role = str(value), None
        elif option == "role":
            self.role = str(value)
        else:
            self.flags = {k: v for k, v in (self.flags | {option: value}).items() if v != AUTOMATIC}
            self.history.save_flags(self.session, self.flags)

    def _offered(self) -> dict[str, tuple[str, dict[str, str]]]:
        """Each option's current value, and its values with their descriptions."""
        config, mode = load(self.cwd), load_modes()[self.mode]
        modes = [mode] if self.begun else load_modes().values()
        off = {name for name, settings in config.roles.items() if settings.disabled}
        roles = {
            role.name: role.description
            for role in load_roles(self.cwd).values()
            if not role.hidden and role.name not in off
        }
        role = self.role or self._leader() or config.role or mode.role
        models = {AUTOMATIC: "As the settings and the role choose"} | {
            f"{offer.provider}/{offer.model}": "" for offer in expected_offers(config)
        }
        offered = {
            "mode": (mode.name, {each.name: each.description for each in modes}),
            "role": (role, roles),
            "model": (self.flags.get("model", AUTOMATIC), models),
            "permission": (self.flags.get("permission", config.permission), _PERMISSIONS),
        }
        if mode.fixed_role:
            del offered["role"]
        # A resumed session may be on a model or role that is no longer offered.
        return {
            id: (now, {**values, now: values.get(now, "")}) for id, (now, values) in offered.items()
        }

    def _leader(self) -> str:
        """Commands such as /role change it too."""
        saved = self.history.load(self.session, Identity.key)
        return msgspec.json.decode(saved, type=Identity).role if saved else ""
