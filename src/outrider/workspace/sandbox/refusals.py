"""What the supervisor has refused where the command's own output would not say why.

It notes the first of each kind as the target of a link in the scratch folder: see `Places.tell`.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

Kind = Literal["reading", "hooks"]


def noted(scratch: Path, kind: Kind) -> bool:
    return os.path.lexists(f"{scratch}/.refused-{kind}")


def take(scratch: Path, kind: Kind) -> Path | None:
    """The file that it was about."""
    with suppress(OSError):
        about = (note := scratch / f".refused-{kind}").readlink()
        note.unlink()
        return about
    return None
