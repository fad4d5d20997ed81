"""`outrider trust`"""

import sys
from typing import Annotated

from cyclopts import App, Parameter

from outrider.base.errors import UsageError
from outrider.config.load import load
from outrider.config.setup.programs import read_programs
from outrider.config.setup.trust import Trust
from outrider.features.setup.wording import QUESTION, described
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory
from outrider.ui.cli.text import plain

app = App()
Switch = Annotated[bool, Parameter(show_default=False)]


@app.default
def trust(
    *,
    list: Switch = False,
    revoke: Switch = False,
    yes: Switch = False,
    directory: Directory = HERE,
) -> int:
    """Let this project's hooks and MCP servers run. Servers run outside the sandbox.

    It shows them, and in a terminal it asks first. Trust ends when one of them, or a script that
    it names, changes.

    ```
    outrider trust
    outrider trust --list
    outrider trust --revoke
    ```

    Parameters
    ----------
    list
        Only show what is trusted and what is waiting.
    revoke
        Take back all trust in this project.
    yes
        Do not ask.
    """
    cwd = workspace(directory)
    record = Trust(cwd)
    if revoke:
        record.revoke()
        print("Nothing in this project is trusted now.")
        return 0
    programs = [program for program in read_programs(cwd, load(cwd)).all() if program.base]
    waiting = record.waiting(programs)
    if list and (trusted := [program for program in programs if program not in waiting]):
        print(plain(f"Trusted:\n{described(record, trusted)}"))
    if not waiting:
        print("Nothing is waiting for trust.")
        return 0
    print(plain(f"Waiting for trust:\n{described(record, waiting)}"))
    if list:
        return 0
    refuse_agents("outrider trust")
    if not yes and sys.stdin.isatty() and not _agrees():
        print("Nothing was trusted.")
        return 1
    record.grant(waiting.values())
    print("Trusted, until they change.")
    return 0


def _agrees() -> bool:
    try:
        return input(f"{QUESTION} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def refuse_agents(command: str) -> None:
    """The sandbox closes the record to agents. This says so, and holds with no sandbox too."""
    import psutil

    for parent in psutil.Process().parents():
        try:
            words = parent.cmdline()
        except psutil.Error:
            continue
        if any(word.endswith("outrider/workspace/sandbox/supervisor.py") for word in words[:5]):
            raise UsageError(f"An agent cannot run `{command}`. Ask the user to run it.")
