"""The settings and the routes of an agent in a role. Needs no running host."""

from collections.abc import Sequence

import msgspec

from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.roles import Role
from outrider.config.schema import Config, RoleSettings
from outrider.core.models.resolve import Chain, Preference, chain
from outrider.core.models.route import Offer, Route

_UNSET = RoleSettings()


def role_settings(config: Config, role: str, category: str | None = None) -> RoleSettings:
    """The user's changes to a role, under those to the category of its task."""
    own = config.roles.get(role, _UNSET)
    over = config.categories.get(category or "")
    if over is None:
        return own
    if over.model:  # an effort is meant for the model beside it
        own = msgspec.structs.replace(own, effort=None)
    given = ((name, getattr(over, name)) for name in _UNSET.__struct_fields__)
    changed = {name: value for name, value in given if value != getattr(_UNSET, name)}
    denied = {"deny_tools": [*own.deny_tools, *over.deny_tools]}
    return msgspec.structs.replace(own, **changed | denied)


def role_chain(
    role: Role,
    config: Config,
    offers: Sequence[Offer],
    session: Route,
    *,
    category: str | None = None,
    lead: bool = False,
    picked: bool = False,
    ultrawork: bool = False,
    model: str | None = None,
    effort: str | None = None,
) -> Chain:
    """`picked`: the user chose `session` for this session alone, and so `effort`, for the lead.

    `model` goes before all else.
    """
    settings = role_settings(config, role.name, category)
    wishes = CATEGORIES.get(category or "", role)
    # The session's model in config.toml is a choice too, but a role's own is more exact.
    chosen = lead and (picked or bool(config.model and not settings.model))

    def resolve(settings: RoleSettings) -> Chain:
        return chain(
            defaults=Preference(wishes.models, wishes.effort, role.temperature),
            settings=settings,
            session=session,
            chosen=chosen,
            offers=offers,
            ultrawork=ultrawork and lead,
            lead=lead,
            effort=effort if lead else None,
            config=config,
        )

    usual = resolve(settings)
    if model is None:
        return usual
    if any(route.name == model for route in usual.routes):
        return Chain(sorted(usual.routes, key=lambda route: route.name != model), [])
    return resolve(msgspec.structs.replace(settings, model=model, effort=None))
