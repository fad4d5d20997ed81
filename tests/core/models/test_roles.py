import pytest

from outrider.config.catalog.roles import Role
from outrider.config.schema import CategorySettings, Config, RoleSettings
from outrider.core.models.default import DEEPSEEK_OFFERS
from outrider.core.models.roles import role_chain
from outrider.core.models.route import DEEPSEEK, Route

FLASH, PRO = f"{DEEPSEEK}/deepseek-flash", f"{DEEPSEEK}/deepseek-v4-pro"
ON_PRO = {"worker": RoleSettings(model=PRO, effort="max")}


def routes(config, **options):
    chain = role_chain(Role("worker"), config, DEEPSEEK_OFFERS, Route.parse(FLASH), **options)
    return [(route.name, route.effort) for route in chain.routes]


@pytest.mark.parametrize("model", [FLASH, f"{DEEPSEEK}/unlisted"])
def test_a_roles_effort_stays_with_its_model_when_a_child_is_put_on_another(model):
    assert routes(Config(roles=ON_PRO), model=model)[0] == (model, "high")


def test_a_roles_effort_stays_with_its_model_when_a_category_has_its_own():
    config = Config(roles=ON_PRO, categories={"mine": CategorySettings(model=FLASH)})
    assert routes(config, category="mine")[0] == (FLASH, "high")


def test_a_roles_model_beats_the_general_setting_but_not_a_pick_for_the_lead():
    config = Config(model=FLASH, roles=ON_PRO)
    assert routes(config, lead=True)[0] == routes(config, picked=True)[0] == (PRO, "max")
    assert routes(config, lead=True, picked=True)[0] == (FLASH, "high")
