"""Keeping keys out of history, logs and reports."""

import os
from functools import cache

from outrider.sandbox.environment import without_secrets

MIN_LENGTH = 12  # shorter values are switches and placeholders, and would match ordinary text


@cache
def _secrets() -> list[str]:
    plain = without_secrets(os.environ)
    values = {v for k, v in os.environ.items() if k not in plain and not k.startswith("DSH_")}
    keys = (v for v in values if len(v) >= MIN_LENGTH and not v.startswith("/"))
    return sorted(keys, key=len, reverse=True)


def redact(text: str) -> str:
    """`text` without the values of the credentials in our environment."""
    for secret in _secrets():
        text = text.replace(secret, "[redacted]")
    return text
