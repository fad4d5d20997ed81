"""`outrider run`"""

import fcntl
import signal
import sys
import termios
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import App, Parameter

from outrider.base.errors import UsageError
from outrider.runtime.client.blocking import BlockingClient, Interrupted
from outrider.runtime.client.prepare import Options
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
    mode: Literal["opencode-omo", "solo", "anchored"] | None = None,
    role: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    check: str | None = None,
    budget: float | None = None,
    max_steps: int | None = None,
    permission: Literal["read-only", "workspace-write", "full-access"] | None = None,
    resume: str | None = None,
    continue_last: Annotated[bool, Parameter(name="--continue", show_default=False)] = False,
    output_schema: Path | None = None,
    json: Json = False,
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
    reached or no progress was made, 130 stopped.

    Parameters
    ----------
    task
        What to do, or a slash command. `-` reads it from stdin. With `--continue` or `--resume`
        it may be left out.
    stdin
        Add what is piped in to the task.
    mode
        How the agents work. The default is opencode-omo.
    role
        Who leads; `outrider roles` lists them.
    model
        The model, as PROVIDER/MODEL.
    base_url
        An OpenAI-compatible server. Its key, if it needs one, is OUTRIDER_API_KEY.
    check
        A command that must pass before the work counts as done.
    budget
        The most US dollars for the session, subagents included. The default is 10.
    max_steps
        The most model requests for the lead in this turn.
    permission
        What the agents may write. The default is workspace-write.
    resume
        Go on with this session; `outrider runs` lists them.
    continue_last
        Go on with the latest session in this directory.
    output_schema
        A JSON Schema file that the answer must match.
    """
    return run_task(
        _task(task, stdin=stdin),
        directory,
        json=json,
        mode=mode,
        role=role,
        model=model,
        base_url=base_url,
        check=check,
        budget=budget,
        max_steps=max_steps,
        permission=permission,
        resume=resume,
        continue_last=continue_last,
        output_schema=output_schema and _read_schema(output_schema),
    )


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


def run_task(task: str | None, directory: Path, *, json: bool, **options: Any) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, signal.default_int_handler)
    with BlockingClient(directory) as client:
        with Progress(client.cwd) as progress:
            ask = progress.ask if at_terminal() else None
            try:
                result = client.perform(task, Options(**options), progress.show, ask)
            except Interrupted as interrupted:
                result = interrupted.result
        if json:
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


def _read_schema(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
    except (OSError, UnicodeError, RecursionError, msgspec.DecodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise UsageError(
            f"--output-schema {path}: {why}. It must be a UTF-8 file holding one JSON object."
        ) from None
