"""`outrider mcp`"""

from pathlib import Path

from cyclopts import App

from outrider.base.errors import OutriderError, UsageError
from outrider.config.load import load
from outrider.config.secrets import mask
from outrider.config.setup.programs import read_programs
from outrider.config.setup.trust import Trust
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory
from outrider.ui.cli.text import plain, print_table
from outrider.ui.cli.trust import refuse_agents
from outrider.workspace.redact import redact

app = App(name="mcp")


@app.default
def servers(*, directory: Directory = HERE) -> None:
    """List the MCP servers that apply here, without starting them.

    ```
    outrider mcp
    outrider mcp login docs
    ```
    """
    cwd = workspace(directory)
    found = read_programs(cwd, load(cwd)).servers
    if not found:
        print("No MCP server is set.")
        return
    waiting, rows = Trust(cwd).waiting(found.values()), []
    for name, server in found.items():
        key, value = ("url", server.url) if server.url else ("command", list(server.command))
        shown = mask(("mcp", name, key), value)
        state = "waiting for trust" if server in waiting else "ready"
        rows.append([name, state, server.path, redact(shown if server.url else " ".join(shown))])
    print_table(["Server", "State", "Set in", "Runs"], rows)


@app.command
async def login(name: str, /, *, directory: Directory = HERE) -> None:
    """Sign in to a remote server in your browser, with OAuth.

    ```
    outrider mcp login docs
    ```

    Parameters
    ----------
    name
        The server, as `outrider mcp` lists it.
    """
    from mcp.client.oauth import OAuthError

    from outrider.features.mcp.oauth import signed_in

    url = _address(name, directory, "login")
    try:
        await signed_in(url, interactive=True).authorize()
    except OAuthError as error:
        raise OutriderError(
            f"Could not sign in to {name}: {redact(str(error))}. If it gives out tokens, put one "
            "in its `headers` instead."
        ) from None
    print(plain(f"Signed in to {name}."))


@app.command
async def logout(name: str, /, *, directory: Directory = HERE) -> None:
    """Forget a remote server's tokens, and ask it to revoke them.

    ```
    outrider mcp logout docs
    ```

    Parameters
    ----------
    name
        The server, as `outrider mcp` lists it.
    """
    from outrider.features.mcp.oauth import signed_in

    await signed_in(_address(name, directory, "logout")).delete_tokens()
    print(plain(f"Signed out of {name}."))


def _address(name: str, directory: Path, verb: str) -> str:
    refuse_agents(f"outrider mcp {verb}")
    cwd = workspace(directory)
    found = read_programs(cwd, load(cwd)).servers
    if not (server := found.get(name)) or not server.url:
        remote = ", ".join(n for n, each in found.items() if each.url) or "none"
        raise UsageError(f"There is no remote MCP server {name!r}. The remote ones are: {remote}.")
    if verb == "login" and Trust(cwd).waiting([server]):
        raise UsageError(f"{name} is the project's, and waits for trust. Run `outrider trust`.")
    return server.filled(cwd).url
