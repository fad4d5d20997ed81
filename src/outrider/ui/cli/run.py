"""`outrider run`"""

from typing import Annotated

from cyclopts import App, Parameter

from outrider.ui.cli.flags import NO_FLAGS, Flags
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.running import run_task
from outrider.ui.cli.task_text import whole_task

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
    whole = whole_task(task, stdin=stdin)
    return run_task(whole, directory, flags.options(), json=json, events=events)
