"""Telling a picture by its first bytes, as a name can mislead."""

import re

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def media_type(data: bytes) -> str | None:
    """None unless it is in a format that models take."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)
