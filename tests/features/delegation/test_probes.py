from peers import scripted_agent

from outrider.config.schema import AgentSettings
from outrider.features.delegation.probes import Health, cached_models, health, try_model
from outrider.testing.acp_agent import MODELS


async def test_health_lists_and_caches_the_models_without_sending_a_task():
    settings = scripted_agent("die")
    assert cached_models("guest", settings) is None
    assert await health("guest", settings) == Health("scripted 1.0", MODELS[0], MODELS)
    assert cached_models("guest", settings) == MODELS
    assert cached_models("guest", scripted_agent("another command")) is None


async def test_health_names_a_missing_program():
    report = await health("guest", AgentSettings(command=["no-such-agent"]))
    assert "no-such-agent was not found" in report.failure.message


async def test_a_model_passes_only_if_it_is_the_one_that_answers():
    outcome = await try_model("guest", scripted_agent("say OK", model=MODELS[1]))
    assert (outcome.failure, outcome.model, outcome.answer) == (None, MODELS[1], "OK")
    outcome = await try_model("guest", scripted_agent("--substitute", "say OK", model=MODELS[1]))
    assert outcome.failure.category == "model-unavailable"
