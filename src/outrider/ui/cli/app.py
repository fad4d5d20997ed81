"""Parsing the command line, and saying what was probably meant when that fails."""

import difflib
import shlex

import cyclopts

from outrider.base.errors import UsageError
from outrider.ui.cli import COMMANDS

_MODULES = {"import": "import_"}
_WEB_OPTIONS = ("--no-open", "--port", "-C", "--directory", "--model", "--base-url")
_QUOTE = "Put quotes around a task or value of several words."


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
    for order, name in enumerate(COMMANDS):  # `help=` here would hide the docstring's examples
        app.command(f"outrider.ui.cli.{_MODULES.get(name, name)}:app", name=name, sort_key=order)
    return app


def dispatch(arguments: list[str]) -> int:
    """Run the command, and give its exit code."""
    words = arguments
    if not words or words[0].partition("=")[0] in _WEB_OPTIONS:
        words = ["web", *words]
    elif words[0] == "help":
        words = [*words[1:], "--help"]
    elif words[0] in ("version", "-V", "-v"):
        words = ["--version"]
    if words[0] not in (*COMMANDS, "--help", "-h", "--version"):
        raise UsageError(f"{_no_command(words)} See `outrider --help`.")
    try:
        code = build()(words, exit_on_error=False, print_error=False)
    except cyclopts.CycloptsError as error:
        if arguments[0].startswith("-") and COMMANDS.keys() & arguments:
            raise UsageError(_no_command(arguments)) from None
        command = " ".join(["outrider", *(error.command_chain or ())])
        raise UsageError(f"{_redacted(_explain(error))} See `{command} --help`.") from None
    return code if isinstance(code, int) else 0


def _redacted(text: str) -> str:
    from outrider.workspace.redact import redact

    return redact(text)


def _no_command(words: list[str]) -> str:
    if words[0].startswith("-"):
        return 'The command comes first, then its options: outrider run "Fix it" -C shop.'
    if close := difflib.get_close_matches(words[0], COMMANDS, n=1):
        return f"There is no command {words[0]!r}. Did you mean `outrider {close[0]}`?"
    return (
        f"There is no command {_redacted(words[0])[:60]!r}. "
        'To give a task: outrider run "Fix the failing test".'
    )


def _explain(error: cyclopts.CycloptsError) -> str:
    match error:
        case cyclopts.UnusedCliTokensError(unused_tokens=[*extra], app=cyclopts.App() as app):
            inner = ", ".join(name for name in app if not name.startswith("-"))
            hint = f"Leave it out, or use one of: {inner}." if inner else _QUOTE
            return f"Did not expect {shlex.join(extra)[:200]}. {hint}"
        case cyclopts.MissingArgumentError(argument=cyclopts.Argument() as argument):
            choices = f" Choose from: {', '.join(c)}." if (c := argument.get_choices()) else ""
            name = error.keyword or argument.name
            return f"{name} {'needs a value' if name.startswith('-') else 'is missing'}.{choices}"
        case cyclopts.UnknownOptionError(token=token):
            name, _, value = (token.keyword or token.value).partition("=")
            if " " in name:
                return "Text that starts with a dash goes last, after `--`."
            return str(error).replace(f"={value}", "")  # it may be a key
    return str(error)
