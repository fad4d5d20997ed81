"""`--base-url`: what each local server says of its models, in the shapes that they use."""

import json

import pytest

from outrider.base.errors import UsageError
from outrider.core.models.providers import model_of
from outrider.core.models.served import keep_window
from outrider.runtime.client.options import Options
from outrider.runtime.client.prepare import prepare_session
from outrider.runtime.client.server import server_settings
from outrider.testing import Say
from outrider.testing.loopback import Handler, Loopback


def listing(*ids, **fields):
    return {"/v1/models": {"data": [{"id": id, **fields} for id in ids]}}


@pytest.fixture
def server(world):
    class Pages(Handler):
        def do_GET(self):
            served.asked.append(self.path)
            served.keys.add(self.headers.get("Authorization"))
            self.begin(200 if self.path in served.pages else 404, [])
            self.send(json.dumps(served.pages.get(self.path)).encode(), last=True)

        def do_POST(self):  # Ollama loads the model
            running = {"name": json.loads(self.read_body())["model"], "context_length": 4096}
            served.pages |= {"/api/ps": {"models": [running]}, self.path: {"done": True}}
            self.do_GET()

    with Loopback(Pages) as served:
        served.asked, served.pages, served.keys = [], {}, set()
        yield served


LOADED = {"id": "q", "max_context_length": 131072, "loaded_context_length": 4096}


@pytest.mark.parametrize(
    "pages",
    [
        listing("q", max_model_len=4096),
        listing("q", meta={"n_ctx": 4096, "n_ctx_train": 131072}),
        listing("q", meta={}) | {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        listing("q") | {"/api/ps": {"models": []}},
        listing("q", "text-embedding-nomic") | {"/api/v0/models": {"data": [LOADED]}},
    ],
    ids=["vLLM", "llama.cpp", "older llama.cpp", "Ollama", "LM Studio"],
)
def test_the_real_window_is_found(world, server, pages):
    server.pages = dict(pages)
    table = {"base_url": f"{server.url}/v1", "models": ["q"], "context_window": 4096}
    assert server_settings(server.url, None) == {
        "model": "custom/q",
        "providers": {"custom": table},
    }
    server.pages = dict(pages)
    assert window_by_table(world, server) == 4096


def window_by_table(world, server, more="", id="q"):
    table = f'base_url = "{server.url}/v1"\nmodels = ["{id}", "other"]\n{more}'
    world.configure(f'model = "lab/{id}"\n[providers.lab]\n{table}')
    return model_of(prepare_session(world.project, Options())[1], f"lab/{id}").window


def test_a_table_is_asked_with_its_own_key_unless_it_states_the_window(world, server):
    world.setenv(OUTRIDER_API_KEY="sk-not-for-it", LAB_KEY="sk-lab")
    server.pages = listing("q:latest", max_model_len=8192)
    assert window_by_table(world, server, "context_window = 5000") == 5000 and not server.asked
    assert window_by_table(world, server) == 8192 and server.keys == {None}
    server.pages = listing("q", max_model_len=16384)
    assert window_by_table(world, server, 'api_key_env = "LAB_KEY"') == 16384
    assert server.keys == {None, "Bearer sk-lab"}
    server.pages = {}
    assert window_by_table(world, server) == 16384
    (world.home / "windows.json").write_text("[")
    assert window_by_table(world, server) == 128_000


def test_a_session_runs_in_the_window_that_a_tables_server_gave(world):
    model = world.another_model([Say("Hello.")])
    table = f'base_url = "{model.url}/v1"\nmodels = ["q"]'
    world.configure(f'model = "lab/q"\n[providers.lab]\n{table}')
    keep_window(f"{model.url}/v1", "q", 16384)
    assert world.run().answer == "Hello."
    body = model.steps[0].body
    assert (body.get("max_tokens") or body["max_completion_tokens"]) == 16384 // 4


def test_a_model_keeps_its_whole_id_and_may_be_named_in_part(server):
    def chosen(model):
        return server_settings(f"{server.url}/v1", model)["model"]

    assert chosen("Qwen/Qwen3-Coder") == "custom/Qwen/Qwen3-Coder"
    server.pages = listing("Qwen/Qwen3-Coder", "qwen3:latest", "qwen3:32b", max_model_len=9)
    assert [chosen("coder"), chosen("qwen3")] == ["custom/Qwen/Qwen3-Coder", "custom/qwen3:latest"]
    assert chosen("lab/qwen3:32b") == "lab/qwen3:32b"
    with pytest.raises(UsageError, match="Say which"):
        chosen("qw")


def test_a_proxy_never_sees_the_key(world, server):
    proxy, server.pages = world.another_model([]), listing("q", max_model_len=9)
    world.setenv(OUTRIDER_API_KEY="sk-fake", NO_PROXY="", no_proxy="", http_proxy=proxy.url)
    assert server_settings(f"{server.url}/v1", None)["model"] == "custom/q" and not proxy.strays
