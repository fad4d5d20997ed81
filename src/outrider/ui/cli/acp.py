"""`outrider acp`"""

import asyncio
import os
import stat

from cyclopts import App

from outrider.base.errors import UsageError

app = App()


@app.default
def acp() -> None:
    """Serve an editor over the Agent Client Protocol, on stdin and stdout.

    The editor starts this command. For Zed, add to settings.json:

    ```
    "agent_servers": {"Outrider": {"type": "custom", "command": "outrider", "args": ["acp"]}}
    ```
    """
    kinds = {stat.S_IFMT(os.fstat(descriptor).st_mode) for descriptor in (0, 1)}
    if not kinds <= {stat.S_IFIFO, stat.S_IFSOCK}:
        raise UsageError(
            "An editor starts `outrider acp`, and talks to it over pipes. "
            "`outrider acp --help` shows the set-up."
        )
    from outrider.ui.acp.server import serve  # the ACP library is slow to import

    asyncio.run(serve())
