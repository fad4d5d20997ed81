"""`outrider undo`"""

from typing import Annotated

from cyclopts import App, Parameter

from outrider.core.store.store import Store
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import plain, print_json
from outrider.workspace.undo import last_workspace
from outrider.workspace.undo import undo as take_back

app = App()


@app.default
async def undo(
    id: str | None = None,
    /,
    *,
    force: Annotated[bool, Parameter(show_default=False)] = False,
    json: Json = False,
    directory: Directory = HERE,
) -> None:
    """Take back the last turn's file changes. Run it again to take the undo back.

    Files that you have changed since are left alone, and so are ignored files that the shell
    changed. Your git index, branches and stash are never touched.

    ```
    outrider undo
    outrider undo 3fa9
    ```

    Parameters
    ----------
    id
        A session, to undo its last turn instead of the latest one in this directory.
    force
        Undo a turn that was killed, although later changes of yours are taken back with it.
    """
    with Store() as store:
        session = None if id is None else store.history.find(id)
        cwd = (
            workspace(session.cwd)
            if session
            else last_workspace(store.changes, workspace(directory))
        )
        undone = await take_back(store.changes, cwd, session.id if session else None, force=force)
    if json:
        print_json(undone)
    else:
        print(plain(undone.summary()))
