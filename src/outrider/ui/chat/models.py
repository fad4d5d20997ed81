"""Choosing who answers: `/model`, `/effort`, `/role` and `/login`."""

import asyncio

from outrider.base.errors import UsageError
from outrider.config.catalog.roles import load_roles
from outrider.config.load import load
from outrider.core.models import choosing
from outrider.core.models.default import MissingKey, Undecided, in_use
from outrider.core.models.providers import model_of
from outrider.core.store.store import Store
from outrider.runtime.client.options import Options
from outrider.runtime.client.prepare import flags, require_model
from outrider.ui.chat.chat import ChatCommand, TerminalChat
from outrider.ui.chat.draft import Choice
from outrider.ui.chat.menu import Menu


async def require_key(chat: TerminalChat) -> bool:
    """Whether the session's model can be called, after asking for whatever it lacks."""
    try:
        require_model(chat.talk.link.config)
    except MissingKey as missing:
        chat.out.note("Outrider needs an API key. `outrider demo --chat` works without one.")
        try:
            return await _login(chat, missing.provider) and await require_key(chat)
        except UsageError as error:
            chat.out.error(f"{error} /login tries again.")
            return False
    except Undecided as undecided:
        title = "Several providers have keys. Which model should be used?"
        if model := await chat.pick(title, [Choice(name) for name in undecided.models]):
            choosing.keep_default(model)
            chat.out.note(f"Sessions now use {model}. /model changes it for this one.", "dim")
            chat.talk.refresh()
        return model is not None
    return True


async def _login(chat: TerminalChat, provider: str) -> bool:
    config = chat.talk.link.config
    choices = [Choice(name) for name in choosing.login_choices(config)]
    if not (picked := provider or await chat.pick("Which provider is the key for?", choices)):
        return False
    name, _ = choosing.key_variable(config, picked)
    hint = "It is kept where agents cannot read it · Esc closes"
    if key := await chat.screen.ask(Menu("secret", title=f"Paste the key for {name}", hint=hint)):
        chat.out.note(choosing.login(name, key), "green", "✓ ")
        chat.talk.refresh()
    return bool(key)


async def _login_command(chat: TerminalChat, provider: str) -> None:
    await _login(chat, provider)


def _choose(chat: TerminalChat, options: Options, *, drop: str = "") -> None:
    """It holds for the session, from its next turn on."""
    link = chat.talk.link
    kept = {name: value for name, value in link.request.settings.items() if name != drop}
    settings = kept | flags(options, kept)
    require_model(config := load(link.cwd, settings))
    restarts = in_use(config) != in_use(link.config) and bool(chat.out.calls)
    link.request.settings = settings
    with Store() as store:
        store.history.save_flags(link.id, settings)
    chosen = settings["model"] if options.model else f"Effort {options.effort}"
    lost = " Changing provider ends the agent's shell and its jobs then." * restarts
    chat.out.note(f"{chosen} from your next message on.{lost}", "dim")
    chat.talk.refresh()


async def _model(chat: TerminalChat, name: str) -> None:
    assert chat.talk.view
    rows = [] if name else await asyncio.to_thread(choosing.list_models, chat.talk.link.config)
    choices = [Choice(row.name, about=_about(row)) for row in rows]
    if picked := name or await chat.pick("Model", choices, chat.talk.view.model):
        try:
            _choose(chat, Options(model=picked), drop="effort")  # each model has its own
        except MissingKey as missing:
            if await _login(chat, missing.provider):
                _choose(chat, Options(model=picked), drop="effort")


def _about(row: choosing.ModelRow) -> str:
    price = f"${row.price.input:g} in, ${row.price.output:g} out" if row.price else ""
    return " · ".join(filter(None, [f"{row.window // 1000:,}k", price, "images" * row.images]))


async def _effort(chat: TerminalChat, effort: str) -> None:
    view = chat.talk.view
    assert view
    model = chat.talk.link.request.settings.get("model") or view.model
    efforts = model_of(chat.talk.link.config, model).efforts
    if not efforts:
        raise UsageError(f"{model} has no levels of reasoning effort.")
    if effort and effort.lower() not in efforts:
        raise UsageError(f"{model} has no effort {effort!r}. Choose from: {', '.join(efforts)}.")
    choices = [Choice(level) for level in efforts]
    if picked := effort.lower() or await chat.pick("Reasoning effort", choices, view.effort):
        _choose(chat, Options(effort=picked))


async def _role(chat: TerminalChat, name: str) -> None:
    link, view = chat.talk.link, chat.talk.view
    assert view
    off = {role for role, settings in link.config.roles.items() if settings.disabled}
    roles = [
        role for role in load_roles(link.cwd).values() if not (role.hidden or role.name in off)
    ]
    roles.sort(key=lambda role: role.kind == "subagent")
    choices = [Choice(role.name, about=role.description) for role in roles]
    if picked := name or await chat.pick("Who leads?", choices, view.role):
        chat.talk.say(f"/role {picked}")


COMMANDS = (
    ChatCommand("model", "Choose the model", _model, "[name]"),
    ChatCommand("effort", "Choose how hard the model thinks", _effort, "[level]"),
    ChatCommand("role", "Choose who leads", _role, "[name]"),
    ChatCommand("login", "Save a provider's API key", _login_command, "[provider]"),
)
