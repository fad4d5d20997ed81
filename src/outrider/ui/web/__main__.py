"""`python -m outrider.ui.web [FINGERPRINT]`. The bridge starts it and talks on descriptor 3."""

import asyncio
import contextlib
import json
import os
import sys

from outrider.base.errors import OutriderError
from outrider.base.methods import Methods
from outrider.core.sessions import Sessions
from outrider.hosts.dsh.bundle import fingerprint
from outrider.hosts.dsh.web import LAUNCH
from outrider.runtime.sidecar.server import serve
from outrider.runtime.view.activity import Activity
from outrider.ui.web.chat import Chat
from outrider.ui.web.guests import Guests
from outrider.ui.web.settings import SettingsPages


def _extend(sessions: Sessions, methods: Methods) -> None:
    launch = json.loads(os.environ.pop(LAUNCH, "{}"))
    sessions.services.flags = launch.get("flags", {})
    activity = Activity(sessions)
    Chat(sessions, activity, launch.get("directory")).register(methods)
    SettingsPages(sessions.services, activity).register(methods)
    Guests(sessions.services).register(methods)


def main() -> None:
    if sys.argv[1:] not in ([], [fingerprint()]):
        sys.exit("outrider: this dsh has the plugin of another version of Outrider.")
    os.dup2(3, 0)
    os.close(3)
    with contextlib.suppress(KeyboardInterrupt):
        try:
            asyncio.run(serve(None, _extend))
        except OutriderError as error:
            sys.exit(f"outrider: {error}")


if __name__ == "__main__":
    main()
