import pytest

from outrider.config.catalog.modes import load_modes
from outrider.core.assembly import check_declarations, features_of
from outrider.features.costs.budget import Budget
from outrider.features.limits.stop import Stop


@pytest.fixture
def loaded():
    mode = load_modes()["opencode-omo"]
    return dict(zip(mode.features, features_of(mode), strict=True))


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        ("features.limits.stop", "features.limits.stop must come before core.models.routing"),
        ("features.costs.budget", "features.costs.ledger must come after features.costs.budget"),
    ],
)
def test_a_wrong_order_is_refused(loaded, last, problem):
    loaded[last] = loaded.pop(last)
    with pytest.raises(TypeError, match=problem):
        check_declarations(loaded)


def test_a_mode_must_have_what_its_features_require(loaded):
    del loaded["features.costs.budget"]
    with pytest.raises(TypeError, match="searches requires Budget"):
        check_declarations(loaded)


def test_a_feature_can_use_only_what_it_declares():
    with pytest.raises(TypeError, match="Stop must name Budget"):
        Stop(None).use(Budget)
