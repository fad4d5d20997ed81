from outrider.catalog.modes import load_modes


def test_no_mode_has_a_feature_twice():
    """Its hooks would run twice: a search, for one, would be charged twice."""
    for mode in load_modes().values():
        assert len(mode.features) == len(set(mode.features)), mode.name
