"""What a server returns, as text for the model. Anything that is not text is saved as a file."""

import base64
import json
import mimetypes
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mcp import types

from outrider.workspace.redact import redact

MAX_RESULT = 30_000
Block = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents


class ContentReader:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.images: list[Path] = []

    def result(self, result: types.CallToolResult) -> str:
        texts, data = [self._block(block) for block in result.content], result.structured_content
        if data is not None and not _repeats(data, texts):
            texts.append(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
        return self.bounded("\n".join(texts))

    def blocks(self, blocks: Iterable[Block]) -> str:
        return self.bounded("\n".join(map(self._block, blocks)))

    def bounded(self, text: str) -> str:
        if len(text := redact(text)) <= MAX_RESULT:
            return text
        whole = self._save(text.encode(errors="replace"), ".txt")
        return f"{text[:MAX_RESULT]}\n[Cut for size; all of it is in {whole}.]"

    def _block(self, block: Block) -> str:
        match block:
            case types.TextContent():
                return block.text
            case types.EmbeddedResource():
                return self._block(block.resource)
            case types.TextResourceContents():
                return f"[{block.uri}]\n{block.text}"
            case types.BlobResourceContents():
                return f"[{block.uri}]\n{self._binary(block.blob, block.mime_type)}"
            case types.ResourceLink():
                return f"[Resource {block.uri}: {block.description or block.name}]"
        return self._binary(block.data, block.mime_type)

    def _binary(self, encoded: str, kind: str | None) -> str:
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            return "[Data that is not valid base64.]"
        kind = (kind or "application/octet-stream").partition(";")[0]
        if b"\0" not in data and not kind.startswith(("image/", "audio/")):
            try:
                return data.decode()
            except UnicodeDecodeError:
                pass
        path = self._save(data, mimetypes.guess_extension(kind) or ".bin")
        self.images += [path] if kind.startswith("image/") else []
        return f"[{kind[:80]}, {len(data)} bytes, saved as {path}]"

    def _save(self, data: bytes, suffix: str) -> Path:
        with tempfile.NamedTemporaryFile(
            prefix="mcp-", suffix=suffix, dir=self._scratch, delete=False
        ) as file:
            file.write(data)
        return Path(file.name)


def _repeats(data: object, texts: list[str]) -> bool:
    """Servers are told to send their data as text too, and the model should pay for it once."""
    forms = [data, data["result"]] if isinstance(data, dict) and set(data) == {"result"} else [data]
    parsed = [*map(_parsed, texts)]
    return any(form in (*texts, *parsed, texts, parsed) for form in forms)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
