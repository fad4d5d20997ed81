"""`outrider logout`"""

from pathlib import Path

from cyclopts import App

from outrider.base.errors import UsageError
from outrider.config.load import load
from outrider.core.models import choosing
from outrider.ui.cli.text import plain

app = App()


@app.default
def logout(provider: str | None = None, /) -> None:
    """Remove a key that `outrider login` or the web UI saved.

    ```
    outrider logout anthropic
    outrider logout
    ```

    Parameters
    ----------
    provider
        May be left out if only one key is saved.
    """
    saved = [provider] if provider else choosing.logged_in(load(Path("/")))
    if len(saved) > 1:
        raise UsageError(f"Name the provider. Keys are saved for: {', '.join(saved)}.")
    print(plain(choosing.logout(saved[0])) if saved else "No key is saved.")
