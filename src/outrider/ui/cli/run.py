"""`outrider run`"""

import fcntl
import signal
import sys
import termios
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from outrider.core.events import RunEvent
from outrider.core.models.default import Undecided
from outrider.runtime.api import Event
from outrider.runtime.client.blocking import BlockingClient, Interrupted
from outrider.runtime.client.options import Options
from outrider.ui.cli.flags import NO_FLAGS, Flags
from outrider.ui.cli.options import HERE, Directory, Json, read_task
from outrider.ui.cli.progress import Progress, at_terminal
from outrider.ui.cli.text import plain, print_json

app = App()


@app.default
def run(
    task: str | None = None,
    /,
    *,
    stdin: Annotated[bool, Parameter(show_default=False)] = False,
    flags: Flags = NO_FLAGS,
    json: Json = False,
    events: Annotated[bool, Parameter(show_default=False)] = False,
    directory: Directory = HERE,
) -> int:
    """Do a task in the current directory. Progress goes to stderr, the answer to stdout.

    ```
    outrider run "Discounts come out wrong. Fix it." --check "pytest -q"
    outrider run --continue --budget 20
    outrider run --continue "Now add a test for it"
    git diff | outrider run "Review this change" --stdin --role oracle
    outrider run "Explain prices.py" --base-url http://127.0.0.1:8080/v1
    ```

    Exit codes: 0 verified or done, 1 error, 2 wrong usage, 3 the check fails, 4 a limit was
    reached or no progress was made, 5 the work needs your review, 130 stopped.

    Parameters
    ----------
    task
        What to do, or a slash command. `-` reads it from stdin. With `--continue` or `--resume`
        it may be left out.
    stdin
        Add what is piped in to the task.
    events
        Print each event as a line of JSON as it happens, and the result as the last line.
    """
    return run_task(_task(task, stdin=stdin), directory, flags.options(), json=json, events=events)


def _task(task: str | None, *, stdin: bool) -> str | None:
    if task == "-" or (stdin and not task):
        return read_task("-")
    if stdin and task:
        return f"{read_task(task)}\n\n{read_task('-')}"
    # Reading it unasked would hang on a pipe that stays open, and eat the input of a shell loop.
    if _input_waits():
        print("What was piped in is not read. Add --stdin to send it.", file=sys.stderr)
    return task and read_task(task)


def _input_waits() -> bool:
    try:
        return not sys.stdin.isatty() and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:  # /dev/null
        return False


def run_task(
    task: str | None, directory: Path, options: Options, *, json: bool, events: bool = False
) -> int:
    try:
        return _perform(task, directory, options, json=json, events=events)
    except Undecided as undecided:
        from outrider.ui.cli.login import decide

        decide(undecided)
    return _perform(task, directory, options, json=json, events=events)


def _perform(
    task: str | None, directory: Path, options: Options, *, json: bool, events: bool
) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, signal.default_int_handler)
    with BlockingClient(directory) as client:
        with Progress(client.cwd, spinner=not events) as progress:
            ask = progress.ask if at_terminal() else None
            try:
                result = client.perform(
                    task, options, _print_event if events else progress.show, ask
                )
            except Interrupted as interrupted:
                result = interrupted.result
        if events:
            print_json({"kind": "result"} | msgspec.structs.asdict(result), indent=None)
        elif json:
            print_json(result)
        elif not sys.stdout.isatty():
            print(result.answer, end="\n" if result.answer else "")
        elif result.answer and not progress.has_shown(result.answer):
            print(plain(result.answer))
        sys.stdout.flush()
        progress.summary(result)
        if result.status == "stopped" and result.usage.requests and sys.stderr.isatty():
            progress.line(f"To go on: outrider run --resume {result.session_id}", "dim")
    return result.exit_code


def _print_event(event: RunEvent) -> None:
    print_json(Event.of(event), indent=None)
