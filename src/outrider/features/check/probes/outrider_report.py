"""One JSON line for each test, and a last one to say that the runner came to its end."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path


class Report:
    def __init__(self, folder: str) -> None:
        self._file, _ = tempfile.mkstemp(".lines", dir=folder)
        only = os.environ.get("OUTRIDER_ONLY")
        self.only: set[str] | None = set(json.loads(Path(only).read_bytes())) if only else None
        self._write(venv=sys.prefix if sys.prefix != sys.base_prefix else "")

    def wants(self, file: object, name: str) -> bool:
        parts = [os.path.realpath(str(file)), *name.split("::")]
        around = ("::".join(parts[: length + 1]) for length in range(len(parts)))
        return self.only is None or not self.only.isdisjoint(around)

    def add(self, file: object, name: str, outcome: str, detail: str = "") -> None:
        self._write(file=str(file), name=name, outcome=outcome, detail=detail[-4000:])

    def end(self) -> None:
        self._write(end=True)

    def _write(self, **fields: object) -> None:
        os.write(self._file, json.dumps(fields).encode() + b"\n")


def begin() -> Report | None:
    """None inside a runner that is reporting already."""
    folder = os.environ.pop("OUTRIDER_REPORTS", None)
    return Report(folder) if folder else None
