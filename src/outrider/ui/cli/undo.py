"""`outrider undo`"""

import time
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from outrider.core.store.store import Store
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import one_line, plain, print_json, print_table
from outrider.workspace.undo import Point, Timeline, Undone, last_workspace

app = App()
Flag = Annotated[bool, Parameter(show_default=False)]


@app.default
async def undo(
    id: str | None = None,
    /,
    *,
    to: int | None = None,
    list: Flag = False,
    force: Flag = False,
    json: Json = False,
    directory: Directory = HERE,
) -> int:
    """Take back the last turn's changes to the files and to git. Run it again to go further back.

    What you or another session have changed since is left alone. It exits 1 if every file was
    left alone, and 2 if there is no turn to undo.

    ```
    outrider undo
    outrider undo --list
    outrider undo --to 3
    outrider undo 3fa9
    ```

    Parameters
    ----------
    id
        A session, to go back through its turns alone.
    to
        Go back to before the turn with this number.
    list
        Show the turns, with their numbers, and change nothing.
    force
        Also take back a killed turn, and what was changed since. `outrider redo` returns it.
    """
    with Store() as store:
        timeline = timeline_of(store, id, directory)
        if list:
            _show(await timeline.points(), json=json)
            return 0
        return report(await timeline.undo(to, force=force), json=json)


def timeline_of(store: Store, id: str | None, directory: Path) -> Timeline:
    if id is None:
        return Timeline(store.changes, last_workspace(store.changes, workspace(directory)))
    session = store.history.find(id)
    return Timeline(store.changes, workspace(session.cwd), session.id)


def report(undone: Undone, *, json: bool) -> int:
    if json:
        print_json(undone)
    else:
        print(plain(undone.summary()))
    return int(undone.failed)


def _show(points: list[Point], *, json: bool) -> None:
    if json:
        print_json(points)
    elif not points:
        print("No turn on record changed files here.")
    else:
        rows = (
            (
                p.number,
                _when(p.made),
                p.session[:8],
                one_line(p.label, 40),
                one_line(p.describe(), 200),
            )
            for p in points
        )
        print_table(("Turn", "When", "Session", "Task", "Changed"), rows)


def _when(made: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(made))
