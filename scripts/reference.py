"""Writes the generated halves of docs/configuration.md and docs/cli.md. Tests keep them current."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cyclopts
import msgspec

from outrider.config.layers import LIMITS, RESTRICTIONS, USER_ONLY
from outrider.config.schema import Config
from outrider.ui.cli import COMMANDS
from outrider.ui.cli.app import build

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- The rest is written by scripts/reference.py. -->\n"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _tables(name: str, kind: type, above: str) -> Iterator[str]:
    described = msgspec.json.schema_components([kind])[1][kind.__name__]["properties"]
    rows, nested = [], []
    for field, info in zip(
        msgspec.structs.fields(kind), msgspec.inspect.type_info(kind).fields, strict=True
    ):
        shape, inner = described[field.name], _struct(info.type)
        if inner:
            named = ".NAME" if "additionalProperties" in shape else ""
            nested.append((f"{name}.{field.name}{named}".lstrip("."), inner))
            continue
        default = field.default_factory() if callable(field.default_factory) else field.default
        shown = "required" if field.required else "" if default is None else json.dumps(default)
        options = [o for branch in shape.get("anyOf", [shape]) for o in branch.get("enum", [])]
        meaning = shape["description"] + (f" One of `{'`, `'.join(options)}`." if options else "")
        project = _project(above or field.name, field.name)
        shown = f"`{shown}`" if shown not in ("", "required") else shown
        rows.append(f"| `{field.name}` | {_cell(shown)} | {project} | {_cell(meaning)} |")
    yield f"## `[{name}]`\n\n{inspect.getdoc(kind)}" if name else "## Top-level settings"
    yield "\n".join(["| Key | Default | In a project | Meaning |", "|---|---|---|---|", *rows])
    for inner_name, inner in nested:
        yield from _tables(inner_name, inner, inner_name.partition(".")[0])


def _struct(info: Any) -> type | None:
    while not isinstance(info, msgspec.inspect.StructType):
        info = getattr(info, "type", None) or getattr(info, "value_type", None)
        if info is None:
            return None
    return info.cls


def _project(table: str, key: str) -> str:
    if table in USER_ONLY or f"{table}.{key}" in USER_ONLY:
        return "no"
    return "lower only" if key in LIMITS else "add only" if key in RESTRICTIONS else "yes"


def _arguments(app: cyclopts.App) -> dict[str, str]:
    rows = {}
    shared = build().default_parameter  # commands inherit it only while parsing
    for argument in app.assemble_argument_collection(
        default_parameter=shared, parse_docstring=True
    ):
        if argument.show:
            choices = f" One of `{'`, `'.join(c)}`." if (c := argument.get_choices()) else ""
            rows[f"`{'`, `'.join(argument.names)}`"] = _cell(
                (argument.parameter.help or "") + choices
            )
    return rows


def _commands(app: cyclopts.App, words: str) -> Iterator[str]:
    if app.default_command:
        text = (inspect.getdoc(app.default_command) or "").partition("Parameters\n---")[0]
        yield f"## `{words}`\n\n{text.strip()}"
        rows = _arguments(app)
        if words == "outrider chat":  # its long table would repeat the next one
            run = _arguments(build()["run"])
            lacks = ", ".join(name for name in run if name not in rows)
            yield f"It takes the options of [`outrider run`](#outrider-run), except {lacks}."
            rows = {name: meaning for name, meaning in rows.items() if run.get(name) != meaning}
        if rows:
            lines = (f"| {name} | {meaning} |" for name, meaning in rows.items())
            yield "\n".join(["| Argument | Meaning |", "|---|---|", *lines])
    for name in app:
        if not name.startswith("-"):
            yield from _commands(app[name], f"{words} {name}")


def pages() -> dict[Path, str]:
    app = build()
    generated = {
        DOCS / "configuration.md": _tables("", Config, ""),
        DOCS / "cli.md": (p for name in COMMANDS for p in _commands(app[name], f"outrider {name}")),
    }
    return {
        path: path.read_text(encoding="utf-8").partition(MARK)[0]
        + "\n".join([MARK, *(f"{p}\n" for p in parts)])
        for path, parts in generated.items()
    }


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, encoding="utf-8")
