"""`outrider roles`"""

from dataclasses import dataclass
from typing import Any

from cyclopts import App

from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.roles import DEFAULT_ROLE, WORKER, Role, load_roles
from outrider.config.load import load
from outrider.config.names import check_names
from outrider.config.schema import Config, Effort
from outrider.core.models.default import DEEPSEEK_OFFERS, default_route, session_offers
from outrider.core.models.roles import role_chain, role_settings
from outrider.core.models.route import Offer
from outrider.runtime.client.options import Options
from outrider.runtime.client.prepare import flags, workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import one_line, plain, print_json, print_table

app = App()
_ROUTING = ("Model", "Effort", "Fallbacks")


@dataclass(frozen=True)
class Resolved:
    name: str
    description: str
    leads: bool
    disabled: bool
    writes: str
    model: str
    effort: str | None
    temperature: float | None
    fallbacks: list[str]
    notes: list[str]


@app.default
def roles(
    *,
    model: str | None = None,
    effort: Effort | None = None,
    json: Json = False,
    directory: Directory = HERE,
) -> None:
    """List the roles and task categories, and the model that each would use.

    The role marked `*` leads new sessions; the others are shown as subagents, unless they can
    only lead. No request is sent.

    ```
    outrider roles
    outrider roles --model anthropic --json
    ```

    Parameters
    ----------
    model
        Show a session that is started with this model.
    effort
        Show a session that is started with this effort.
    """
    cwd = workspace(directory)
    given = flags(Options(model=model, effort=effort))
    config, known = load(cwd, given), load_roles(cwd)
    check_names(config, cwd)
    offers = session_offers(config)
    rows = [_resolve(config, given, offers, role) for role in known.values() if not role.hidden]
    names = dict.fromkeys([*CATEGORIES, *config.categories])
    kinds = [_resolve(config, given, offers, known[WORKER], name) for name in names]
    if json:
        print_json({"roles": rows, "categories": kinds})
        return
    print_table(
        ["  Role", "Writes", *_ROUTING],
        ([f"{'*' if r.leads else ' '} {r.name}", r.writes, *_routing(r)] for r in rows),
    )
    print()
    print_table(["  Category", *_ROUTING], ([f"  {r.name}", *_routing(r)] for r in kinds))
    notes: dict[str, list[str]] = {}
    for row in (*rows, *kinds):
        for note in row.notes:
            notes.setdefault(note, []).append(row.name)
    for note, concerned in notes.items():
        print(plain(f"\n{one_line(', '.join(concerned), 60)}: {note}"))
    if offers and default_route(config, offers).provider not in {o.provider for o in offers}:
        print("\nThe session's model has no key, or none is chosen. See `outrider doctor`.")
    elif not offers:
        print("\nNo provider is set up, so DeepSeek's are shown. Run `outrider login`.")


def _resolve(
    config: Config,
    given: dict[str, Any],
    offers: list[Offer],
    role: Role,
    category: str | None = None,
) -> Resolved:
    offers = offers or DEEPSEEK_OFFERS
    leads = category is None and role.name == handle(config.role or DEFAULT_ROLE)
    session, lead = default_route(config, offers), leads or role.kind == "primary"
    chain = role_chain(
        role,
        config,
        offers,
        session,
        category=category,
        lead=lead,
        picked="model" in given,
        effort=given.get("effort"),
    )
    first, *rest = chain.routes
    described = (config.categories.get(category or ""), CATEGORIES.get(category or "", role))
    return Resolved(
        name=category or role.name,
        description=next((d.description for d in described if d and d.description), ""),
        leads=leads,
        disabled=role_settings(config, role.name, category).disabled,
        writes=role.writes,
        model=first.name,
        effort=first.effort,
        temperature=first.temperature,
        fallbacks=[route.name for route in rest],
        notes=chain.notes,
    )


def _routing(row: Resolved) -> list[str]:
    if row.disabled:
        return ["(disabled)", "", ""]
    return [row.model, row.effort or "-", ", ".join(row.fallbacks) or "-"]
