"""Parsing the command line."""

import io
import sys

import cyclopts

from outrider.cli import COMMANDS
from outrider.errors import UsageError

_MODULES = {"import": "import_"}
_WEB_OPTIONS = ("--no-open", "--port", "-C", "--directory", "--model", "--base-url")


def version() -> str:
    from importlib.metadata import version

    return version("outrider")


def build() -> cyclopts.App:
    app = cyclopts.App(
        name="outrider",
        help="A team of coding agents for DeepSeek Harness.",
        version=version,
        default_parameter=cyclopts.Parameter(negative=()),
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        module = _MODULES.get(name, name)
        app.command(f"outrider.cli.{module}:app", name=name, help=summary, sort_key=order)
    return app


def dispatch(arguments: list[str]) -> int:
    """Run the command, and give its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if not arguments or arguments[0].partition("=")[0] in _WEB_OPTIONS:
        arguments = ["web", *arguments]
    try:
        code = build()(arguments, exit_on_error=False, print_error=False)
    except cyclopts.CycloptsError as error:
        command = " ".join(["outrider", *(word for word in arguments[:1] if word in COMMANDS)])
        raise UsageError(f"{error} See `{command} --help`.") from None
    return code if isinstance(code, int) else 0
