"""`python -m outrider.runtime.sidecar [CLIENT_FD]`. The bridge talks on stdin, a socket."""

import contextlib
import sys

from outrider.base.collector import seldom_collecting
from outrider.base.errors import OutriderError


def main() -> None:
    with seldom_collecting(), contextlib.suppress(KeyboardInterrupt):
        import asyncio

        from outrider.runtime.sidecar.server import serve

        try:
            asyncio.run(serve(int(sys.argv[1]) if sys.argv[1:] else None))
        except OutriderError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
