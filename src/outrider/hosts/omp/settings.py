"""`omp-dsh-minimal.json`, under the name and keys that the plugin of that name gave it."""

import json
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import ToolError, UsageError
from outrider.base.paths import journal
from outrider.config.schema import AnchoringSettings
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.commit import commit
from outrider.workspace.editing.files import load

NAME = "omp-dsh-minimal.json"
MAX_BYTES = 2**16


class OmpSettings(msgspec.Struct, rename="camel"):
    enabled: bool = True
    model_patterns: list[str] = msgspec.field(default_factory=lambda: AnchoringSettings().models)
    dump_requests: bool = False

    @property
    def globs(self) -> list[str]:
        """In this file a pattern may match any part of the model's id."""
        wanted = filter(None, map(str.strip, self.model_patterns if self.enabled else []))
        return [f"*{pattern}*" for pattern in wanted]


def read(folder: Path) -> OmpSettings:
    return msgspec.convert(_load(folder / NAME)[1], OmpSettings)


def update(folder: Path, **values: bool) -> None:
    """Other keys are kept. A file that cannot be read is left as it is."""
    path = folder / NAME
    before, fields = _load(path)
    after = json.dumps(fields | values, indent=2, ensure_ascii=False) + "\n"
    commit([Change(path, before, after.encode())], lambda _: True, journal())


def _load(path: Path) -> tuple[bytes | None, dict[str, Any]]:
    try:
        data = load(path, MAX_BYTES)
        text = (data or b"").decode("utf-8-sig").strip()
        if not text:
            return data, {}
        import json5

        fields = msgspec.convert(json5.loads(text), dict[str, Any])
        msgspec.convert(fields, OmpSettings)
    except (ToolError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"Anchoring is off until you correct or delete {path}: {error}") from None
    return data, fields
