"""`python -m outrider.runtime.sidecar [CLIENT_FD]`. The bridge talks on stdin, a socket."""

import asyncio
import contextlib
import gc
import sys

from outrider.base.errors import OutriderError
from outrider.runtime.sidecar.server import serve


def main() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        try:
            asyncio.run(serve(int(sys.argv[1]) if sys.argv[1:] else None))
        except OutriderError as error:
            sys.exit(str(error))
    gc.freeze()  # Python would search all that it has imported for garbage as it exits


if __name__ == "__main__":
    main()
