"""Files and pictures that the user sends with a message."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.base.images import media_type
from outrider.base.paths import relative
from outrider.base.phrases import fenced
from outrider.core.results import Image

MAX_TEXT = 2**20  # bytes in one file
MAX_IMAGES = 20 * 2**20  # bytes in one message
Given = str | os.PathLike[str]
_ATTACHED = re.compile(
    r"\n\n((?:`[^\n]+`|I ran this, with exit code -?\d+):\n(`{3,})\n.*?\n\2)(?=\n\n|\Z)", re.DOTALL
)


def attach(
    cwd: Path, files: Iterable[Given] = (), images: Iterable[Given | bytes] = ()
) -> tuple[list[str], list[Image]]:
    """The texts and the pictures. One of `files` that is a picture goes as a picture."""
    texts, pictures = [], []
    for given, is_picture in [*((f, False) for f in files), *((i, True) for i in images)]:
        name, data = ("image", given) if isinstance(given, bytes) else _read(given, cwd)
        if kind := media_type(data):
            pictures.append(Image(data, kind, Path(name).name))
        elif is_picture:
            raise UsageError(f"{name} is not a PNG, JPEG, WebP or GIF picture. Convert it first.")
        else:
            texts.append(f"`{name}`:\n{fenced(without_secrets(_text(name, data), cwd, name))}")
    if sum(len(picture.data) for picture in pictures) > MAX_IMAGES:
        raise UsageError(f"The pictures are over {MAX_IMAGES >> 20} MiB. Send fewer or smaller.")
    return texts, pictures


def detach(message: str) -> tuple[str, list[str]]:
    """The user's own words in a message that was sent, and the texts that followed them."""
    texts: list[str] = []
    for found in reversed(list(_ATTACHED.finditer(message))):
        if found.end() == len(message):
            message, texts = message[: found.start()], [found[1], *texts]
    return message, texts


def without_secrets(text: str, cwd: Path, name: str = "") -> str:
    """The user meant to send the text, not the values of secret files that are in it."""
    from outrider.workspace.redact import redact, vault
    from outrider.workspace.secrets.files import SecretFiles, is_secret_file

    SecretFiles(cwd, vault()).look(also=filter(is_secret_file, [cwd / name]))
    return redact(text)


def _read(given: Given, cwd: Path) -> tuple[str, bytes]:
    path = cwd / os.path.expanduser(given)  # noqa: PTH111  it leaves `~nobody` be
    try:
        with path.open("rb") as file:
            return relative(path, cwd), file.read(MAX_IMAGES + 1)
    except OSError as error:
        raise UsageError(f"Cannot attach {given}: {error.strerror}.") from None


def _text(name: str, data: bytes) -> str:
    from outrider.workspace.editing.text import is_binary, split_lines

    if len(data) > MAX_TEXT:
        raise UsageError(f"{name} is over 1 MiB. Name it in the task, to be read in parts.")
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return data.decode("utf-16", errors="replace")
    if is_binary(data):
        raise UsageError(f"{name} is neither text nor a picture. Name it in the task instead.")
    return "\n".join(split_lines(data))
