"""Writing a settings or cache file so that no reader sees half of it.

An agent's edits need more, and go through `editing.commit`.
"""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Without `mode` it gets the permissions of any new file."""
    staged = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.fchmod(descriptor, mode)  # whatever the umask
            os.fsync(descriptor)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
