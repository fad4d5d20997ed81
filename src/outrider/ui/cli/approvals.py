"""`outrider approvals`"""

from cyclopts import App

from outrider.base.errors import UsageError
from outrider.config import grants
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import plain, print_json

app = App()


@app.default
def approvals(
    *, forget: str | None = None, json: Json = False, directory: Directory = HERE
) -> None:
    """List what you always allow in this project, or take it back.

    ```
    outrider approvals
    outrider approvals --forget 2
    ```

    Parameters
    ----------
    forget
        The number of an approval in the list, or `all`.
    """
    project = workspace(directory)
    numbered = {str(n): line for n, line in enumerate(grants.granted(project), 1)}
    if forget is not None and forget not in ("all", *numbered):
        raise UsageError(f"There is no approval {forget!r}. `outrider approvals` lists them.")
    if forget and numbered:
        grants.revoke(project, numbered.values() if forget == "all" else [numbered[forget]])
    left = grants.granted(project)
    if json:
        print_json(left)
    else:
        lines = (f"{n}  {plain(line)}" for n, line in enumerate(left, 1))
        print("\n".join(lines) or "Nothing is always allowed in this project.")
