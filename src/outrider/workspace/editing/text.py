"""The one view of bytes as text, shared by reading and by every edit format.

A byte that is not UTF-8 is held as a lone surrogate and shown as one placeholder, so the shown
text and the lossless text have the same offsets.
"""

import codecs
import io
import re
from typing import NamedTuple

PLACEHOLDER = "\ufffd"
UNDECODABLE = re.compile("[\ud800-\udfff]")


class Encoding(NamedTuple):
    bom: bytes = b""
    codec: str = "utf-8"
    errors: str = "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec, self.errors)


def encoding_of(data: bytes) -> Encoding:
    """What the byte order mark declares, else UTF-8. Nothing is guessed."""
    if data.startswith(codecs.BOM_UTF8):
        return Encoding(codecs.BOM_UTF8)
    for bom, codec in (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"):
        if data.startswith(bom) and len(data) % 2 == 0:
            return Encoding(bom, codec, "surrogatepass")
    return Encoding()


def lossless(data: bytes) -> str:
    return encoding_of(data).decode(data)


def displayable(text: str) -> str:
    return text if text.isascii() else UNDECODABLE.sub(PLACEHOLDER, text)


def decode(data: bytes) -> str:
    """Text to display: no BOM, line endings as they are, always encodable as UTF-8."""
    return displayable(lossless(data))


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def lines_of(text: str, most: int = -1) -> list[str]:
    """Lines without their endings, or the first `most`. Only LF and CRLF end a line."""
    lines = to_lf(text).split("\n", most)
    if not lines[-1] or len(lines) - 1 == most:
        lines.pop()
    return lines


def with_endings(text: str) -> list[str]:
    """The same lines as `lines_of`, each with its ending."""
    return io.StringIO(text, newline="\n").readlines()


def split_lines(data: bytes, most: int = -1) -> list[str]:
    return lines_of(decode(data), most)


def is_binary(data: bytes) -> bool:
    return "\0" in encoding_of(data).decode(data[:8192])
