import importlib
import pkgutil

import outrider.features
from outrider.config.catalog.modes import feature_groups, load_modes
from outrider.core.feature import Feature


def test_every_feature_is_listed_and_every_group_is_in_a_mode():
    for module in pkgutil.walk_packages(outrider.features.__path__, "outrider.features."):
        if ".probes." not in module.name:  # those run inside a project's test runner
            importlib.import_module(module.name)
    written = [kind.__module__.removeprefix("outrider.") for kind in Feature.__subclasses__()]
    written.remove("features.attempts.sharing")  # of no mode: it is added to each attempt
    assert sorted(written) == sorted(feature_groups())
    used = {group for mode in load_modes().values() for group in mode.groups}
    assert used == set(feature_groups().values())
