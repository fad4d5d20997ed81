"""A mode is data: the role that leads and the features that are on, in order."""

from functools import cache
from typing import Any, Literal

import msgspec

from outrider.catalog.files import BUILT_IN


class Mode(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    description: str
    role: str
    features: tuple[str, ...]  # modules of `outrider.features`; the first wraps the rest
    fixed_role: bool = False  # whether the user may not choose another lead
    anchors: Literal["lead", "children"] = "lead"  # whom the anchoring feature applies to


@cache
def load_modes() -> dict[str, Mode]:
    names = sorted(file.stem for file in (BUILT_IN / "modes").glob("*.toml"))
    return {name: msgspec.convert(_fields(name), Mode) for name in names}


def _fields(name: str) -> dict[str, Any]:
    """A mode that `extends` another has that one's settings, and its features before its own."""
    fields: dict[str, Any] = msgspec.toml.decode((BUILT_IN / "modes" / f"{name}.toml").read_bytes())
    if "extends" not in fields:
        return fields
    base = _fields(fields.pop("extends"))
    return base | fields | {"features": [*base["features"], *fields["features"]]}
