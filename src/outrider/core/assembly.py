"""Loading the features of a mode, and checking what they declare of each other."""

import importlib
from collections.abc import Mapping
from functools import cache

from outrider.config.catalog.modes import Mode, feature_groups
from outrider.core.feature import ALL, Feature


@cache
def features_of(mode: Mode) -> list[type[Feature]]:
    """In the order in which their hooks run."""
    loaded = {name: _defined_in(f"outrider.{name}") for name in mode.features}
    check_declarations(loaded)
    return list(loaded.values())


def check_declarations(loaded: Mapping[str, type[Feature]]) -> None:
    names = list(loaded)
    for place, (name, kind) in enumerate(loaded.items()):
        if missing := [other.__name__ for other in kind.requires if other not in loaded.values()]:
            raise TypeError(f"{name} requires {', '.join(missing)}, which its mode lacks.")
        if unknown := {*kind.follows, *kind.precedes} - {ALL, *feature_groups()}:
            raise TypeError(f"{name} names {', '.join(unknown)}, which features.toml lacks.")
        sides = (
            (kind.follows, names[place + 1 :], "after"),
            (kind.precedes, names[:place], "before"),
        )
        for declared, wrong_side, where in sides:
            if wrong := [other for other in wrong_side if other in declared or ALL in declared]:
                raise TypeError(f"{name} must come {where} {wrong[0]} in features.toml.")


def _defined_in(module: str) -> type[Feature]:
    importlib.import_module(module)
    (found,) = (kind for kind in Feature.__subclasses__() if kind.__module__ == module)
    return found
