from outrider.config.schema import Config, Provider
from outrider.core.messages import Failure
from outrider.core.models.failures import explain
from outrider.core.models.route import DEEPSEEK, Route


def test_a_time_out_names_the_setting_only_where_there_is_one():
    config = Config(providers={"slow": Provider(base_url="http://127.0.0.1:9", models=["m"])})
    failure = Failure(code="TIMEOUT", message="Idle")
    assert "raise providers.slow.idle_timeout" in explain(failure, Route("slow", "m"), config)
    assert explain(failure, Route(DEEPSEEK, "m"), config).endswith("try again with --continue.")
