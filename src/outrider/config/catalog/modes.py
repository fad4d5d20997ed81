"""A mode is data: the role that leads and the groups of features that are on."""

from functools import cache
from typing import Literal

import msgspec

from outrider.config.catalog.files import BUILT_IN


class Mode(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    description: str
    role: str
    groups: tuple[str, ...]  # as named in features.toml
    fixed_role: bool = False  # whether the user may not choose another lead
    anchors: Literal["lead", "children"] = "lead"  # whom the anchoring feature applies to

    @property
    def features(self) -> list[str]:
        """Modules under `outrider`, in the order in which their hooks run."""
        return [name for name, group in feature_groups().items() if group in self.groups]


@cache
def feature_groups() -> dict[str, str]:
    return msgspec.toml.decode((BUILT_IN / "features.toml").read_bytes(), type=dict[str, str])


@cache
def load_modes() -> dict[str, Mode]:
    files = sorted((BUILT_IN / "modes").glob("*.toml"))
    return {file.stem: msgspec.toml.decode(file.read_bytes(), type=Mode) for file in files}
