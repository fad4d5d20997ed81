import json
import time
from email.utils import formatdate

import pytest

from outrider.config.schema import Config, Provider
from outrider.core.messages import Failure, Refusal
from outrider.core.models.advice import ADVICE
from outrider.core.models.failures import OVERFLOW, classify, explain
from outrider.core.models.fallback import PASSING
from outrider.core.models.route import DEEPSEEK, Route

GUESS = Failure("PI_AI_ERROR", "Something")
LAB = Config(providers={"lab": Provider(base_url="http://127.0.0.1:9", models=["m"])})


def refusal(status, error, **seen):
    body = json.dumps({"error": {"message": error} if isinstance(error, str) else error})
    return Refusal(1, GUESS, status, body=body, **seen)


@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (200, {"type": "overloaded_error", "message": "Overloaded"}, "SERVER"),
        (200, {"code": 429, "message": "Provider returned error"}, "RATE_LIMIT"),
        (200, {"code": "server_error", "message": "Request 401 failed"}, "SERVER"),
        (200, "Something broke", "SERVER"),
        (400, "Your credit balance is too low", "QUOTA"),
        (402, "This request requires more credits, or fewer max_tokens", "QUOTA"),
        (429, {"code": "insufficient_quota", "message": "Quota"}, "QUOTA"),
        (429, {"status": "RESOURCE_EXHAUSTED", "message": "You exceeded your quota"}, "RATE_LIMIT"),
        (429, "Request would exceed 30,000 input tokens per minute", "RATE_LIMIT"),
        (400, {"message": "No", "details": [{"reason": "API_KEY_INVALID"}]}, "AUTH"),
        (404, "model: claude-x", "UNKNOWN_MODEL"),
        (400, "x/y is not a valid model ID", "UNKNOWN_MODEL"),
        (400, "messages.403.content: line 500 is wrong", "INVALID_REQUEST"),
        (400, "You passed 9000 tokens, but the model's context length is only 8192", OVERFLOW),
        (422, "`inputs` tokens + `max_new_tokens` exceed 4096", OVERFLOW),
        (500, "the prompt is too long for this model", OVERFLOW),
        (400, "输入长度超出限制", OVERFLOW),
        (413, "Too big", OVERFLOW),
        (503, "Busy", "SERVER"),
        (504, "context deadline exceeded", "SERVER"),
    ],
)
def test_status_and_type_decide_and_numbers_in_the_words_do_not(status, error, code):
    assert classify(refusal(status, error)).code == code


@pytest.mark.parametrize(
    "body", ["", "<html>Bad Gateway</html>", "[]", "null", "[1]", '{"error":7}']
)
def test_any_body_is_classified_by_its_status(body):
    assert classify(Refusal(1, GUESS, 502, body=body)).code == "SERVER"


def test_an_unexplained_refusal_of_a_crowded_request_is_an_overflow():
    assert classify(refusal(400, "Zu lang"), crowded=True).code == OVERFLOW
    assert classify(refusal(401, "Nein"), crowded=True).code == "AUTH"


def test_retry_after_comes_as_seconds_a_date_or_in_the_body():
    def wait(error="Slow", **seen):
        return classify(refusal(429, error, **seen)).provider_retry_after_ms

    assert (wait(retry_after="30"), wait({"code": 429, "retryDelay": "7.5s"})) == (30_000, 7500)
    assert 3_000_000 < wait(retry_after=formatdate(time.time() + 3600, usegmt=True)) <= 3_600_000
    assert [wait(retry_after=text) for text in ("soon", "-1", "nan", "0", None)] == [None] * 5


def test_a_reply_that_arrived_is_never_blamed_on_the_network():
    cut = classify(Refusal(1, Failure("TRANSPORT", "terminated"), 200))
    page = classify(Refusal(1, Failure("TRANSPORT"), 200, body="<html>", unstreamed=True))
    assert cut.code in PASSING and page.code not in PASSING
    for failure in (cut, page):
        assert "network" not in explain(failure, Route("lab", "m"), LAB)


def test_a_time_out_names_the_setting_only_where_there_is_one():
    failure = Failure(code="TIMEOUT", message="Idle")
    assert "raise providers.lab.idle_timeout" in explain(failure, Route("lab", "m"), LAB)
    assert explain(failure, Route(DEEPSEEK, "m"), LAB).endswith("resume it with --continue.")


@pytest.mark.parametrize("interface", ["page", "chat", "editor"])
def test_advice_names_no_flag_or_variable_where_there_is_none(interface):
    for code in ("AUTH", "MISSING_CREDENTIAL", "QUOTA", OVERFLOW, *PASSING):
        said = explain(Failure(code, "No"), Route(DEEPSEEK, "m"), LAB, ADVICE[interface])
        assert "--" not in said and "API_KEY" not in said and said.count(".") > 1
