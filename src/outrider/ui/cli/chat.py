"""`outrider chat`"""

from cyclopts import App

from outrider.ui.cli.flags import NO_FLAGS, Flags
from outrider.ui.cli.options import HERE, Directory
from outrider.ui.cli.task_text import read_task

app = App()


@app.default
def chat(
    task: str | None = None, /, *, flags: Flags = NO_FLAGS, directory: Directory = HERE
) -> int:
    """Talk with the agents in this terminal. `/help` there lists the commands and keys.

    ```
    outrider chat
    outrider chat "Discounts come out wrong. Fix it." --check "pytest -q"
    outrider chat --continue
    ```

    Parameters
    ----------
    task
        The first message. `-` reads it from stdin.
    """
    from outrider.ui.chat.start import run_chat

    return run_chat(task and read_task(task), directory, flags.options())
