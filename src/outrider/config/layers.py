"""One source of settings: reading it, judging it, and laying it over those below."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import UsageError
from outrider.base.paths import home
from outrider.config import keys
from outrider.config.keys import Data, Key
from outrider.config.schema import OPENCODE_COMMAND, Config

MAX_BYTES = 256 * 1024

# These start programs, send data elsewhere or loosen the sandbox or the budget.
USER_ONLY = (
    "commands.allow",
    "no_check",
    "readable",
    "network",
    "allowed_hosts",
    "providers",
    "agents",
    "mcp",
    "lsp",
    "prices",
    "permission",
    "pass_env",
    "unconfined_hooks",
    "writable",
)
# A project may lower these, by the last part of their key...
LIMITS = frozenset(
    {"budget_usd", "unpriced_token_cap", "check_timeout", "child_idle_timeout", "max_parallel"}
    | {"max_depth", "max_steps", "max_tokens", "max_rounds", "verify_lines", "verify_files"}
)
# ...and add to these.
RESTRICTIONS = frozenset(
    {"disabled_tools", "disabled_skills", "deny_tools", "verify_paths", "ask", "deny"}
)

_CHOICES = ("mode", "role", "permission", "edit_format", "comments", "effort", "api")
_DEEPEST = 4  # roles.NAME.ultrawork.effort
# tomllib needs time and memory that grow with the square of a key's parts.
_ENDLESS_KEY = re.compile(
    r"""(?:^|[\[{,])(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){32}""", re.M
)

BUILT_IN: Data = {"agents": {"opencode": {"command": list(OPENCODE_COMMAND)}}}


def user_file() -> Path:
    return home() / "config.toml"


def read(path: Path, encoding: str = "utf-8-sig") -> str:
    """A settings file's text, line endings included."""
    try:
        if not path.is_file():  # a link to a pipe or a device would never end
            raise UsageError(f"{path} is not a file. Check its name, or remove what is there.")
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 1024} KiB. Shorten it.")
        return path.read_bytes().decode(encoding)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse(text: str, path: Path) -> Data:
    try:
        if _ENDLESS_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a settings file.") from None


def accept(data: Data, path: Path, *, project: bool) -> Data:
    """A file's contents as a layer. Raises UsageError naming the file and the wrong key."""
    given = (name for name in USER_ONLY if keys.find(data, tuple(name.split("."))) is not None)
    if project and (name := next(given, None)):
        raise UsageError(
            f"{path}: a project cannot set {name}, because a cloned repository is not trusted. "
            f"Remove it there and, if you want it, set it in {user_file()}."
        )
    layer: Data = _lower_choices((), data)
    build(merge(BUILT_IN, layer), str(path))
    for table in ("roles", "categories"):  # [roles.Oracle] would otherwise do nothing, silently
        for name, settings in layer.pop(table, {}).items():
            layer = merge(layer, {table: {name.lower(): settings}})
    return layer


def _lower_choices(key: Key, value: Any) -> Any:
    if key[2:3] in (("env",), ("headers",)) or len(key) > _DEEPEST:
        return value
    if isinstance(value, dict):
        return {name: _lower_choices((*key, name), inner) for name, inner in value.items()}
    return value.lower() if isinstance(value, str) and key[-1] in _CHOICES else value


def build(data: Data, source: str) -> Config:
    try:
        return msgspec.convert(data, Config)
    except msgspec.ValidationError as error:
        problem: Exception = error
    try:
        keys.check((), data)  # msgspec's own message leaves out the names of tables
    except UsageError as clearer:
        problem = clearer
    raise UsageError(f"{source}: {problem}")


def merge(below: Data, above: Data) -> Data:
    """Tables are merged; any other value replaces the one below."""
    merged = dict(below)
    for name, value in above.items():
        both = isinstance(value, dict) and isinstance(below.get(name), dict)
        merged[name] = merge(below[name], value) if both else value
    return merged


def tighten(project: Data, trusted: Data, above: Key = ()) -> Data:
    """The project's layer without whatever would loosen the `trusted` settings."""
    kept: Data = {}
    for name, value in project.items():
        key = (*above, name)
        if key == ("hooks",):  # they need trust, so `config.setup` reads them apart from the user's
            continue
        if isinstance(value, dict):
            kept[name] = tighten(value, trusted, key)
        elif (allowed := _no_looser(name, value, keys.find(trusted, key))) is not None:
            kept[name] = allowed
    return kept


def _no_looser(name: str, value: Any, current: Any) -> Any:
    if current is None:
        return value
    if name in LIMITS:
        return value if value < current else None
    if name in RESTRICTIONS:
        return list(dict.fromkeys([*current, *value]))
    return None if name == "disabled" and current else value
