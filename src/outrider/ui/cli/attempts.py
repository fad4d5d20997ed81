"""`outrider attempts`"""

import asyncio
from pathlib import Path

from cyclopts import App

from outrider.core.results import Tries
from outrider.core.store.history import SessionRecord
from outrider.core.store.store import Store
from outrider.features.attempts.records import Attempts, find
from outrider.runtime.client.blocking import BlockingClient, Interrupted
from outrider.runtime.client.options import Options
from outrider.runtime.client.prepare import prepare_session, workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.progress import Progress
from outrider.ui.cli.standings import table
from outrider.ui.cli.text import plain, print_json
from outrider.workspace.editing import change
from outrider.workspace.redact import redact
from outrider.workspace.workspace import Workspace

app = App()


def _find(directory: Path, id: str | None) -> tuple[SessionRecord, Attempts]:
    with Store() as store:
        return find(store, workspace(directory), id)


@app.default
def attempts(id: str | None = None, /, *, json: Json = False, directory: Directory = HERE) -> None:
    """Compare the attempts of `run --attempts` or `--escalate`.

    ```
    outrider attempts
    outrider attempts diff 2
    outrider undo
    outrider attempts apply 2
    ```

    Parameters
    ----------
    id
        A session, instead of the latest with attempts in this directory.
    """
    rows = _find(directory, id)[1].rows
    if json:
        print_json(rows)
    else:
        print("\n".join(table(rows)))


@app.command
def diff(number: int, id: str | None = None, /, *, directory: Directory = HERE) -> None:
    """Show what one attempt changed.

    ```
    outrider attempts diff 2
    ```

    Parameters
    ----------
    number
        The attempt's number in the table.
    id
        A session, instead of the latest with attempts in this directory.
    """
    session, record = _find(directory, id)
    folder = Workspace(workspace(session.cwd))
    for each in asyncio.run(record.changes(number, folder.snapshots)):
        print(plain(redact(change.diff(each, folder.name(each.path)))), end="")


@app.command
def apply(
    number: int, id: str | None = None, /, *, json: Json = False, directory: Directory = HERE
) -> int:
    """Apply one attempt to your folder and check it there. `--continue` then goes on with it.

    ```
    outrider attempts apply 2
    ```

    Parameters
    ----------
    number
        The attempt's number in the table.
    id
        A session, instead of the latest with attempts in this directory.
    """
    session, record = _find(directory, id)
    cwd = workspace(session.cwd)
    asyncio.run(record.changes(number, Workspace(cwd).snapshots))  # to refuse before starting
    request, config = prepare_session(cwd, Options(resume=session.id, fork=True))
    request.task, request.attempts = session.title, Tries(adopt=(session.id, number))
    with BlockingClient(cwd) as client, Progress(cwd) as progress:
        try:
            result = client.send(request, config, progress.show, None)
        except Interrupted as interrupted:
            result = interrupted.result
    if json:
        print_json(result)
    progress.summary(result)
    return result.exit_code
