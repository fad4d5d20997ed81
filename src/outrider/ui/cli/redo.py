"""`outrider redo`"""

from cyclopts import App

from outrider.core.store.store import Store
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.undo import Flag, report, timeline_of

app = App()


@app.default
async def redo(
    id: str | None = None,
    /,
    *,
    to: int | None = None,
    force: Flag = False,
    json: Json = False,
    directory: Directory = HERE,
) -> int:
    """Bring back the turn that was undone last. Run it again to go further forward.

    ```
    outrider redo
    outrider redo --to 5
    ```

    Parameters
    ----------
    id
        A session, to go forward through its turns alone.
    to
        Go forward to after the turn with this number; `outrider undo --list` shows them.
    force
        Also overwrite what was changed since. `outrider undo` returns it.
    """
    with Store() as store:
        return report(await timeline_of(store, id, directory).redo(to, force=force), json=json)
