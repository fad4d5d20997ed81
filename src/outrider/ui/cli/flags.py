"""`Options` as flags. Only those that a command line spells differently are listed here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from outrider.base.errors import UsageError
from outrider.runtime.client.options import Options


@Parameter(name="*", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Flags(Options):
    mode: Literal["opencode-omo", "solo", "anchored"] | None = None
    """How the agents divide up the work. The default is opencode-omo."""
    effort: Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How much the model reasons. The default is what its provider advises."""
    permission: Literal["read-only", "workspace-write", "full-access"] | None = None
    """What the agents may write. The default is workspace-write."""
    continue_last: Annotated[bool, Parameter(name="--continue")] = False
    """Continue the latest session in this directory."""
    images: Annotated[tuple[Path, ...], Parameter(name="--image")] = ()
    """A picture to send with the task. May be repeated."""
    files: Annotated[tuple[Path, ...], Parameter(name="--file")] = ()
    """A file to send with the task. May be repeated."""
    add_dirs: Annotated[tuple[Path, ...], Parameter(name="--add-dir")] = ()
    """Another folder that the agents may write. May be repeated."""
    allow_hosts: Annotated[tuple[str, ...], Parameter(name="--allow-host")] = ()
    """A host or Unix socket that agents may reach without asking. May be repeated."""
    escalate: tuple[str, ...] = ()
    """A model that redoes the task from clean files if its tests still fail. May be repeated."""
    output_schema: Path | None = None  # type: ignore[assignment]
    """A JSON Schema file that the answer must match."""

    def options(self) -> Options:
        schema = self.output_schema and _read_schema(self.output_schema)
        given: dict[str, Any] = vars(self) | {"output_schema": schema}
        for name in ("images", "files", "add_dirs"):  # as the shell completed them, whatever -C is
            given[name] = [path.expanduser().absolute() for path in given[name]]
        return Options(**given)


NO_FLAGS = Flags()


def _read_schema(path: Path) -> dict[str, Any]:
    import msgspec

    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
    except (OSError, UnicodeError, RecursionError, msgspec.DecodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise UsageError(
            f"--output-schema {path}: {why}. It must be a UTF-8 file holding one JSON object."
        ) from None
