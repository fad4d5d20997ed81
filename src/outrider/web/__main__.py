"""`python -m outrider.web [FINGERPRINT]`, which the bridge starts and talks to on descriptor 3."""

import asyncio
import contextlib
import json
import os
import sys

from outrider.errors import OutriderError
from outrider.host.bundle import fingerprint
from outrider.host.web import LAUNCH
from outrider.sidecar.dispatch import Methods
from outrider.sidecar.server import serve
from outrider.sidecar.sessions import Sessions
from outrider.web.chat import Chat
from outrider.web.guests import Guests
from outrider.web.settings import Settings


def _extend(sessions: Sessions, methods: Methods) -> None:
    launch = json.loads(os.environ.pop(LAUNCH, "{}"))
    sessions.services.flags = launch.get("flags", {})
    Chat(sessions, launch.get("directory")).register(methods)
    Settings(sessions.services).register(methods)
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
