"""The command line: one module per command, imported only when it is run."""

import contextlib
import itertools
import signal
import sys

from outrider.base.collector import seldom_collecting
from outrider.base.errors import OutriderError, UsageError, describe

COMMANDS = {
    "chat": "Talk with the agents in this terminal.",
    "run": "Do a task in the current directory.",
    "web": "Open the web UI on the current directory. `outrider` alone does too.",
    "demo": "Watch Outrider fix a sample project, with a scripted model and no key.",
    "delegate": "Hand a task to opencode or another ACP agent.",
    "acp": "Serve an editor such as Zed over the Agent Client Protocol.",
    "runs": "List this project's sessions and what they cost.",
    "attempts": "Compare a task's attempts, or apply another one.",
    "undo": "Take back the last turn's changes, or go further back.",
    "redo": "Bring back a turn that was undone.",
    "login": "Save a provider's API key.",
    "logout": "Remove a saved key.",
    "models": "List the models that you can use, with windows and prices.",
    "accept": "Accept work that needs your review, after you have looked at it.",
    "roles": "List the roles and the model that each would use.",
    "config": "Show or change the settings.",
    "approvals": "List or take back what you always allow in this project.",
    "trust": "Let this project's hooks and MCP servers run.",
    "mcp": "List the MCP servers, or sign in to one.",
    "doctor": "Check this machine and the settings.",
    "import": "Import settings from another tool.",
    "install": "Add Outrider to your own dsh or omp.",
    "uninstall": "Take Outrider out of your own dsh or omp.",
    "bench": "Compare models, settings and other agents on your own tasks.",
    "completion": "Print a completion script for your shell.",
}


def overview() -> str:
    """Written out here because loading the parser takes five times as long."""
    commands = "".join(f"  {name:<11} {summary}\n" for name, summary in COMMANDS.items())
    return (
        "Usage: outrider [COMMAND]\n\nA team of coding agents for DeepSeek Harness.\n\n"
        f"{commands}\n"
        "Start with `outrider demo --chat`, then `outrider chat` in your project.\n"
        "`outrider COMMAND --help` has options and examples; `outrider --version` the version."
    )


def main() -> None:
    if sys.platform == "win32":
        sys.exit("outrider: Windows is not supported. Run Outrider inside WSL.")
    if sys.argv[1:] in (["--help"], ["-h"], ["help"]):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # ends quietly in front of `head`
        print(overview())
        return
    try:
        with seldom_collecting():
            code = _run()
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)


def _run() -> int:
    from outrider.ui.cli import launcher

    launcher.use_utf8_paths()
    launcher.prepare_streams()
    launcher.leave_own_environment()
    try:
        code = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        code = 1
    except (OutriderError, OSError) as error:
        from outrider.ui.cli.text import plain

        print(f"outrider: {plain(describe(error))}", file=sys.stderr)
        code = 2 if isinstance(error, UsageError) else 1
        _report_as_json(describe(error), code)
    launcher.drop_unwritable_output()
    return code


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] != ["run"] or {"--help", "-h"} & {*arguments}:
        return _command(arguments)
    from outrider.runtime.client.processes import head_start

    with head_start():
        return _command(arguments)


def _command(arguments: list[str]) -> int:
    """The parser is slow to load, so it is left out where there is nothing to parse."""
    match arguments:
        case ["chat"]:
            from outrider.ui.chat.start import run_chat

            return run_chat()
        case ["run", task] if not task.startswith("-"):
            from pathlib import Path

            from outrider.runtime.client.options import Options
            from outrider.ui.cli.running import run_task
            from outrider.ui.cli.task_text import whole_task

            return run_task(whole_task(task), Path(), Options())
    from outrider.ui.cli.app import dispatch

    return dispatch(_with_worktree_named(arguments))


def _with_worktree_named(arguments: list[str]) -> list[str]:
    """The parser has no flags whose value may be left out. Words with spaces are the task."""
    if "--worktree" not in itertools.takewhile("--".__ne__, arguments):
        return arguments
    after = arguments.index("--worktree") + 1
    name = "".join(arguments[after : after + 1])
    named = name and name[0] != "-" and (" " not in name or name.startswith(("./", "../", "~")))
    return arguments if named else [*arguments[:after], "", *arguments[after:]]


def _report_as_json(reason: str, code: int) -> None:
    """A script that asked for JSON must get some, even when its arguments could not be parsed."""
    from outrider.ui.cli.text import print_json

    if {"--json", "--events"} & {*itertools.takewhile("--".__ne__, sys.argv)}:
        error = {"kind": "error", "status": "error", "reason": reason, "exit_code": code}
        with contextlib.suppress(OSError):  # which may be the very error
            print_json(error, indent=None)
