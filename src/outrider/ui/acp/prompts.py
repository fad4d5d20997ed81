"""An editor's prompt as the text of a task."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from outrider.base.errors import UsageError
from outrider.base.paths import relative


def task_of(blocks: Sequence[object], cwd: Path) -> str:
    """Mentions stay in the sentence, and attached files follow it."""
    words, attached = [], []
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
            case _:
                raise UsageError(
                    "Outrider takes text and files. Save an image in the project and mention it."
                )
    return "\n\n".join(["".join(words).strip(), *attached])


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _name(uri: str, cwd: Path) -> str:
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    lines = f"#{parts.fragment}" if parts.fragment else ""  # a selection
    return relative(Path(unquote(parts.path)), cwd) + lines
