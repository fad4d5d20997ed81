import json
from http.client import IncompleteRead
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from outrider.bench.experiment import Conditions
from outrider.bench.meter import MeteringProxy
from outrider.bench.reading import Reading
from outrider.config.schema import Price
from outrider.testing import Billed, Call, Calls, Cut

CONDITIONS = Conditions(prices={"deepseek-official/m": Price(1, 0.1, 2)})


def ask(meter, path="/v1/messages", key=None, model="m"):
    body = json.dumps({"model": model, "tools": [{"name": "t"}], "messages": []}).encode()
    headers = {"Authorization": f"Bearer {key or meter.key}"}
    with urlopen(Request(meter.url + path, body, headers)) as reply:
        return reply.read()


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/chat/completions", "/v1/responses"])
def test_every_api_is_read_alike(lab, path):
    reply = Calls(Call("read", {}), Call("bash", {}), text="Looking")
    provider = lab.provider([Billed(reply, input=100, cached=900, output=10)])
    with MeteringProxy(CONDITIONS) as meter:
        assert b"Looking" in ask(meter, path)
    (step,) = meter.steps()
    assert (step.input_tokens, step.cached_tokens, step.output_tokens) == (100, 900, 10)
    assert step.cost_usd == pytest.approx(210e-6)
    assert step.tools == ["read", "bash"] and step.first_token_s is not None
    (request,) = provider.requests
    assert (request.path, request.headers["authorization"]) == (path, f"Bearer {lab.key}")


@pytest.mark.parametrize(
    ("options", "status"),
    [({"key": "guess"}, 401), ({"model": "unpriced"}, 400), ({"path": "/v1/files"}, 404)],
)
def test_what_cannot_be_charged_does_not_get_through(lab, options, status):
    provider = lab.provider([])
    with MeteringProxy(CONDITIONS) as meter, pytest.raises(HTTPError) as refusal:
        ask(meter, **options)
    assert refusal.value.code == status
    assert provider.requests == provider.strays == []


def test_a_reply_cut_short_is_still_charged(lab):
    lab.provider([Cut("half a thought")])
    with MeteringProxy(CONDITIONS) as meter, pytest.raises(IncompleteRead):
        ask(meter, "/v1/chat/completions")
    (step,) = meter.steps()
    assert step.estimated and step.cost_usd > 0 and "dropped" in meter.failure


def test_readings_survive_any_split_and_unstreamed_replies():
    usage = {"prompt_tokens": 10, "prompt_cache_hit_tokens": 8, "completion_tokens": 1}
    message = {"tool_calls": [{"id": "c", "function": {"name": "bash", "arguments": "{}"}}]}
    document = json.dumps({"choices": [{"message": message}], "usage": usage}).encode()
    whole, split = Reading(), Reading()
    whole.take(document)
    for byte in b": keep-alive\r\ndata: " + document + b"\r\n\r\ndata: [DONE]\r\n":
        split.feed(bytes([byte]))
    assert whole.tokens == split.tokens == (2, 8, 0, 1)
    assert whole.calls == split.calls == {"c": "bash"}
