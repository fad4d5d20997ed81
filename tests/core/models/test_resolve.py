import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outrider.config.schema import Config, Provider, RoleSettings, Ultrawork
from outrider.core.models.resolve import Preference, chain
from outrider.core.models.route import Offer, Route

FLASH, PRO = "deepseek-official/deepseek-flash", "deepseek-official/deepseek-v4-pro"
GPT, LOCAL = "openai/gpt-5.5", "local/qwen"
OFFERS = [
    Offer("openai", "gpt-5.5", ("low", "medium", "high")),
    Offer("deepseek-official", "deepseek-flash", ("off", "low", "high", "max")),
    Offer("deepseek-official", "deepseek-v4-pro", ("off", "low", "high", "max")),
    Offer("local", "qwen"),
]
ADVISER = Preference(("gpt-5.5", "deepseek-v4-pro"))

LISTED = Config(providers={"openai": Provider(models=["gpt-5.5"])})


def resolve(session=FLASH, defaults=ADVISER, settings=None, chosen=False, offers=OFFERS, **more):
    session = Route.parse(session) if isinstance(session, str) else session
    more.setdefault("config", LISTED)
    return chain(
        defaults=defaults, settings=settings, session=session, chosen=chosen, offers=offers, **more
    )


def names(*args, **kwargs):
    return [route.name for route in resolve(*args, **kwargs).routes]


def test_the_sessions_provider_comes_first_and_its_model_last():
    assert names(FLASH) == [PRO, GPT, FLASH]
    assert names(FLASH, Preference()) == [FLASH]


@pytest.mark.parametrize(
    ("wanted", "offered", "fits"),
    [
        ("gpt-5.5", "gpt-5", False),
        ("gpt-5", "gpt-5.5", False),
        ("gpt-5.4", "gpt-5.4-mini", False),
        ("opus-4", "claude-opus-4-7", False),
        ("gpt-5.5", "openai/GPT-5.5-2026-04-23", True),
        ("opus-4-7", "claude-opus-4-7-20260416", True),
        ("claude-opus-4-7", "anthropic/claude-opus-4.7", True),
        ("gemini-3.1-pro", "gemini-3.1-pro-preview", True),
    ],
)
def test_matching_knows_versions(wanted, offered, fits):
    first = names("lab/base", Preference((wanted,)), offers=[Offer("lab", offered)])[0]
    assert first == (f"lab/{offered}" if fits else "lab/base")


@pytest.mark.parametrize("only", OFFERS[1:3])
def test_one_model_serves_everything_and_says_so(only):
    result = resolve(Route(only.provider, only.model), offers=[only])
    assert [route.model for route in result.routes] == [only.model]
    assert "only model" in result.notes[0]


def test_having_a_key_does_not_make_a_provider_a_fallback():
    assert names(FLASH, config=Config()) == [PRO, FLASH]
    assert names(GPT, config=Config()) == [GPT]
    moved = Config(providers={"openai": Provider(base_url="http://localhost")})
    assert names(FLASH, config=moved) == [PRO, FLASH]


def test_a_local_session_stays_local_unless_configured():
    own = Config(providers={"local": Provider(base_url="http://localhost", models=["qwen"])})
    assert names(LOCAL, config=own) == [LOCAL]
    assert names(LOCAL, settings=RoleSettings(model=PRO), config=own) == [PRO, LOCAL]
    namesake = Config(providers={"openai": Provider(base_url="http://localhost", models=["m"])})
    assert names(GPT, config=namesake) == [GPT]


def test_pinning_keeps_the_fallbacks_and_a_list_replaces_them():
    assert names(settings=RoleSettings(model=LOCAL)) == [LOCAL, PRO, GPT, FLASH]
    assert names(settings=RoleSettings(model="session")) == [FLASH, PRO, GPT]
    assert names(settings=RoleSettings(fallbacks=[LOCAL, PRO])) == [PRO, LOCAL]
    assert names(settings=RoleSettings(fallbacks=[])) == [PRO]


def test_the_chosen_model_leads_and_never_falls_back_to_a_dearer_one():
    every = Preference(("gpt-5.5", "deepseek-v4-pro", "deepseek-flash", "qwen"))
    assert names(FLASH, every, RoleSettings(model=GPT), chosen=True) == [FLASH]
    assert names(PRO, every, chosen=True) == [PRO, FLASH]
    assert names(PRO, every, RoleSettings(model=FLASH), lead=True) == [FLASH]
    assert names(FLASH, every, RoleSettings(fallbacks=[GPT]), chosen=True) == [FLASH, GPT]


def test_a_model_that_cannot_be_called_is_skipped_with_a_note():
    result = resolve(
        settings=RoleSettings(model="gone/m", effort="max", fallbacks=["local/x", GPT])
    )
    assert result.routes == [Route("openai", "gpt-5.5", "medium")]
    assert [note.split()[0] for note in result.notes] == ["gone/m", "local/x"]


def test_deepseek_takes_any_id():
    first = resolve(settings=RoleSettings(model="deepseek-official/next", effort="max")).routes[0]
    assert first == Route("deepseek-official", "next", "max")


@pytest.mark.parametrize(
    ("wanted", "efforts"),
    [("xhigh", ["max", "high"]), ("medium", ["high", "medium"]), ("minimal", ["low", "low"])],
)
def test_a_roles_effort_is_fitted_to_each_model(wanted, efforts):
    routes = resolve(defaults=Preference(("gpt-5.5", "deepseek-v4-pro", "qwen"), wanted)).routes
    assert [route.effort for route in routes[:3]] == [*efforts, efforts[0]]


def test_one_models_effort_does_not_reach_another():
    session = Route("deepseek-official", "deepseek-flash", "low")
    routes = resolve(session, settings=RoleSettings(model=PRO, effort="max")).routes
    assert [route.effort for route in routes] == ["max", "medium", "low"]
    assert resolve(session, Preference((), "max"), chosen=True).routes == [session]


def test_a_default_temperature_is_kept_from_models_that_refuse_it():
    cool = Preference(ADVISER.models, temperature=0.1)
    assert [route.temperature for route in resolve(defaults=cool).routes] == [0.1, None, 0.1]
    assert resolve(defaults=cool, settings=RoleSettings(temperature=0)).routes[0].temperature == 0


def test_ultrawork_goes_first_and_can_still_fall_back():
    boosted = RoleSettings(ultrawork=Ultrawork(PRO, "max"))
    assert names(settings=boosted, chosen=True) == [FLASH]
    routes = resolve(settings=boosted, chosen=True, ultrawork=True).routes
    assert [(route.name, route.effort) for route in routes] == [(PRO, "max"), (FLASH, "high")]


NAME = st.sampled_from([FLASH, PRO, GPT, LOCAL, "gone/m"])
EFFORT = st.sampled_from([None, "off", "medium", "max"])


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(OFFERS), min_size=1, unique=True),
    st.builds(
        RoleSettings, model=st.none() | NAME, effort=EFFORT, fallbacks=st.none() | st.lists(NAME)
    ),
    EFFORT,
)
def test_every_route_can_be_called_and_comes_once(offers, role, effort):
    session = Route(offers[0].provider, offers[0].model)
    routes = resolve(session, Preference(ADVISER.models, effort), role, offers=offers).routes
    supported = {offer.model: offer.efforts for offer in OFFERS}
    assert len({route.name for route in routes}) == len(routes) > 0
    for route in routes:
        assert route.provider in {offer.provider for offer in offers}
        assert route.effort in (None, *supported[route.model])
