"""`outrider run`"""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import App, Parameter

from outrider.api import Interrupted, Outrider
from outrider.cli.options import HERE, Directory, Json, read_task
from outrider.cli.progress import Progress, at_terminal
from outrider.cli.text import plain, print_json
from outrider.errors import UsageError

app = App()


@app.default
def run(
    task: str,
    /,
    *,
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
    outrider run --continue "Now add a test for it"
    git diff | outrider run - --role oracle
    ```

    Exit codes: 0 verified or done, 1 error, 2 wrong usage, 3 the check fails, 4 a limit was
    reached or no progress was made, 130 stopped.

    Parameters
    ----------
    task
        What to do, or a slash command. `-` reads it from stdin.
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
        read_task(task),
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


def run_task(task: str, directory: Path, *, json: bool, **options: Any) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, signal.default_int_handler)
    with Outrider(directory) as outrider:
        with Progress(outrider.cwd) as progress:
            ask = progress.ask if at_terminal() else None
            try:
                result = outrider.run(task, on_event=progress.show, ask=ask, **options)
            except Interrupted as interrupted:
                result = interrupted.result
        if json:
            print_json(result)
        elif result.answer:
            print(plain(result.answer) if sys.stdout.isatty() else result.answer)
        sys.stdout.flush()
        progress.summary(result)
    return result.exit_code


def _read_schema(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
    except (OSError, UnicodeError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(
            f"--output-schema {path}: {error}. It must be a UTF-8 file holding one JSON object."
        ) from None
