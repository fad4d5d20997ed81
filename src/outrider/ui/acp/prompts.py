"""An editor's prompt as a task."""

import base64
import binascii
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from outrider.base.errors import UsageError
from outrider.base.paths import relative
from outrider.base.phrases import fenced


def task_of(blocks: Sequence[object], cwd: Path) -> tuple[str, list[bytes]]:
    """The text and the pictures. Mentions stay in the sentence, and attached files follow it."""
    words, attached, images = [], [], []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                words.append(f" `{_name(block.uri, cwd)}` ")
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name = f"`{_name(resource.uri, cwd)}`"
                words.append(f" {name} ")
                if isinstance(resource, schema.TextResourceContents):
                    attached.append(f"{name}:\n{fenced(resource.text)}")
                elif (resource.mime_type or "").startswith("image/"):
                    images.append(_decoded(resource.blob))
            case schema.ImageContentBlock():
                images.append(_decoded(block.data))
            case _:
                raise UsageError("Outrider takes text, files and images, but no audio.")
    text = "\n\n".join(["".join(words).strip(), *attached])
    return text or ("Look at this." if images else ""), images


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except binascii.Error:
        raise UsageError("The image is not in base64. Attach it again.") from None


def _name(uri: str, cwd: Path) -> str:
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    lines = f"#{parts.fragment}" if parts.fragment else ""  # a selection
    return relative(Path(unquote(parts.path)), cwd) + lines
