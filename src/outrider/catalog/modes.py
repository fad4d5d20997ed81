"""A mode is data: the role that leads and the features that are on, in order."""

from functools import cache

import msgspec

from outrider.catalog.files import BUILT_IN


class Mode(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    description: str
    role: str
    features: tuple[str, ...]  # modules of `outrider.features`; the first wraps the rest
    fixed_role: bool = False  # whether the user may not choose another lead


@cache
def load_modes() -> dict[str, Mode]:
    files = sorted((BUILT_IN / "modes").glob("*.toml"))
    modes = (msgspec.toml.decode(file.read_bytes(), type=Mode) for file in files)
    return {mode.name: mode for mode in modes}
