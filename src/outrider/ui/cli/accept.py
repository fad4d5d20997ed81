"""`outrider accept`"""

from pathlib import Path

from cyclopts import App

from outrider.base.errors import UsageError
from outrider.base.paths import git_root
from outrider.core.store.history import SessionHistory, SessionRecord
from outrider.core.store.store import Store
from outrider.features.check import records
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import plain, print_json
from outrider.workspace.workspace import Workspace

app = App()


@app.default
async def accept(
    id: str | None = None, /, *, json: Json = False, directory: Directory = HERE
) -> None:
    """Accept work that needs your review, after you have looked at it.

    The changes to tests are taken as intended, and the tests that were failing before are
    recorded as known failures of this project.

    ```
    outrider accept
    outrider accept 3fa9
    ```

    Parameters
    ----------
    id
        A session, instead of the latest one in this directory.
    """
    with Store() as store:
        history = store.history
        session = _latest(history, workspace(directory)) if id is None else history.find(id)
        project = workspace(session.cwd)
        files = await Workspace(project).snapshots.take()
        verdict = records.accept(history, session.id, project, files)
    if json:
        print_json(verdict)
    else:
        print(plain(f"{verdict.status}: {verdict.summary}"))


def _latest(history: SessionHistory, cwd: Path) -> SessionRecord:
    root = git_root(cwd) or cwd
    folders = (folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root))
    if sessions := [session for folder in folders for session in history.resumable(1, folder)]:
        return max(sessions, key=lambda session: session.updated)
    raise UsageError(f"There is no session in {cwd}. `outrider runs` lists them all.")
