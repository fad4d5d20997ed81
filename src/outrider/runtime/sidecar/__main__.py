"""`python -m outrider.runtime.sidecar [CLIENT_FD]`. The bridge talks on stdin, a socket."""

import asyncio
import contextlib
import sys

from outrider.base.errors import OutriderError
from outrider.runtime.sidecar.server import serve


def main() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        try:
            asyncio.run(serve(int(sys.argv[1]) if sys.argv[1:] else None))
        except OutriderError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
