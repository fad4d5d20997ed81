"""`outrider web`"""

import contextlib
import os
import signal
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from outrider.config.load import load
from outrider.core.models.default import MissingKey, Undecided, require_chosen, require_usable
from outrider.core.models.route import DEEPSEEK
from outrider.hosts.dsh.web import page_keeps_providers, serve
from outrider.runtime.client.options import Options
from outrider.runtime.client.prepare import (
    ask_servers,
    flags,
    require_deepseek_address,
    require_tools,
    workspace,
)
from outrider.ui.cli.login import decide
from outrider.ui.cli.options import HERE, Directory
from outrider.ui.cli.text import plain

app = App()
NoOpen = Annotated[
    bool, Parameter(name="--no-open", help="Only print the address.", show_default=False)
]
Port = Annotated[
    int | None, Parameter(help="The port. The default is 3180, or any if it is taken.")
]


@app.default
def web(
    *,
    no_open: NoOpen = False,
    port: Port = None,
    model: str | None = None,
    base_url: str | None = None,
    directory: Directory = HERE,
) -> int:
    """Open the web UI on a new chat in the current directory. Ctrl-C stops it.

    ```
    outrider web
    outrider web --base-url http://127.0.0.1:8080/v1
    ```

    Parameters
    ----------
    model
        The model of new chats, as PROVIDER/MODEL or a unique part of that.
    base_url
        An OpenAI-compatible server. Its key, if it needs one, is OUTRIDER_API_KEY.
    """
    cwd = workspace(directory)
    return run_web(cwd, flags(Options(model=model, base_url=base_url)), port, no_open=no_open)


def run_web(cwd: Path, settings: dict[str, Any], port: int | None, *, no_open: bool) -> int:
    config = load(cwd, settings)
    require_tools(config)
    require_chosen(config, settings)
    require_deepseek_address()
    ask_servers(config, settings)
    try:
        require_usable(config)
    except Undecided as undecided:
        if not page_keeps_providers(config):
            with contextlib.suppress(Undecided):  # the page's model picker then asks
                decide(undecided)
            config = load(cwd, settings)
    except MissingKey:
        if not (config.model or f"{DEEPSEEK}/").startswith(f"{DEEPSEEK}/"):
            raise  # the page can ask only for DeepSeek's key
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), serve(cwd, config, settings, port) as server:
        url = server.url()
        print(url, flush=True)
        print(f"Outrider is serving {plain(str(cwd))}. Ctrl-C stops it.", file=sys.stderr)
        if not no_open and _has_browser():
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.wait()
    return 0


def _has_browser() -> bool:
    """Without a desktop, `webbrowser` would hand the terminal to a text browser."""
    desktop = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, desktop))
