"""What a settings form means for config.toml, and what is wrong with it in the form's own terms."""

import re
import shlex
from typing import Literal

from msgspec import Struct

from outrider.base.errors import UsageError
from outrider.config import keys
from outrider.config.edit import parse_value
from outrider.config.keys import Key
from outrider.config.secrets import MASK
from outrider.workspace.redact import redact

_REFERENCE = re.compile(r"\$[A-Z_][A-Z0-9_]*")
_LONGEST_WORD = 15  # of a variable's name, unless it is plain letters in one case


class SettingEdit(Struct):
    key: list[str]  # below the role, category or agent. Empty, with None, removes the agent.
    value: str | list[str] | None  # as typed. Empty text, like None, brings back the default.


class SettingsForm(Struct):
    table: Literal["roles", "categories", "agents"]
    name: str
    edits: list[SettingEdit]
    variables: list[tuple[str, str]] = []  # new ones, by name and value
    new: bool = False  # it adds an agent


class FieldError(Exception):
    def __init__(self, field: str, problem: str) -> None:
        self.field, self.problem = field, problem


def changes(form: SettingsForm) -> dict[Key, object | None]:
    table = (form.table, form.name)
    if any(not edit.key for edit in form.edits):
        return {table: None}
    values = {(*table, *edit.key): _value(table, edit) for edit in form.edits}
    if form.new:
        if not re.fullmatch(r"[A-Za-z][\w-]{0,39}", form.name, re.ASCII):
            raise FieldError("name", "Use a short word of letters, digits and dashes.")
        if not values.get((*table, "command")):
            raise FieldError("command", "Give the command that starts the agent in ACP mode.")
    for typed, value in form.variables:
        if (name := typed.strip()) or value:
            _require_name(name)
            if not value.strip():
                raise FieldError("env", f"Give {name} a value, or remove it.")
            values[*table, "env", name] = _variable(value)
    return values


def _value(table: Key, edit: SettingEdit) -> object | None:
    key, field, value = (*table, *edit.key), ".".join(edit.key), edit.value
    if not isinstance(value, str):
        return value
    if not (text := value.strip()):
        return None
    if edit.key[0] == "env":
        return _variable(text)
    if MASK in text:
        raise FieldError(field, "It has a hidden part. Type it out in full.")
    try:
        return shlex.split(text) if field == "command" else parse_value(text, key)
    except UsageError as error:
        said = str(error).replace(keys.dotted(key), "It").replace("text in quotes", "text")
        raise FieldError(field, said) from None
    except ValueError:
        raise FieldError(field, "A quotation mark is not closed.") from None


def _variable(typed: str) -> str:
    """A password may hold a `$`, so only `$NAME` alone and `${NAME}` are references."""
    text = typed.strip()
    return text if _REFERENCE.fullmatch(text) else re.sub(r"\$(?!\{[A-Za-z_]\w*\})", "$$", text)


def _require_name(name: str) -> None:
    """Names are shown, so one that may be a pasted secret is neither saved nor repeated."""
    long = (word for word in name.split("_") if len(word) > _LONGEST_WORD)
    random = any(not (word.isalpha() and (word.isupper() or word.islower())) for word in long)
    if random or redact(name) != name or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        problem = "A name looks like OPENAI_API_KEY. The key itself goes in the box beside it."
        raise FieldError("env", problem)
