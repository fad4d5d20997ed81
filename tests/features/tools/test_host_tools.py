"""The tools that dsh runs for us, and loads only when they are first called."""

import base64
import json

from world import call

from outrider.core.store.store import Store
from outrider.testing import Say
from outrider.testing.loopback import Handler, Loopback

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
KEY = "sk-scripted-0123456789"


class Site(Handler):
    """A page, which dsh fetches only through a proxy as it is on loopback, and a search service."""

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def do_GET(self):
        self.server.seen.append(self.path)
        rows = "".join(f"<p>Paragraph {n}.</p>" for n in range(3000))
        self.begin(200, [("Content-Type", "text/html")])
        self.send(f"<h1>Manual</h1><p>{KEY}</p>{rows}".encode(), last=True)

    def do_POST(self):
        self.server.seen.append(json.loads(self.read_body())["messages"][0]["content"][0]["text"])
        hit = {"type": "web_search_result", "url": "https://docs.invalid/a", "title": "Rounding"}
        self.begin(200, [("Content-Type", "application/json")])
        reply = {"content": [{"type": "web_search_tool_result", "content": [hit]}]}
        self.send(json.dumps(reply).encode(), last=True)


def test_fetch_and_search(world):
    with Loopback(Site) as site:
        site.seen = []
        world.serve(
            [
                call("web_fetch", url="http://docs.invalid/manual"),
                call("tool", name="web_fetch", arguments={"url": "http://docs.invalid/manual"}),
                call("web_fetch", url=site.url),
                call("web_search", query="rounding"),
                call("tool", name="web_search", arguments={"queries": ["cents", "tax"]}),
                Say("Read."),
                Say("Resumed."),
            ]
        )
        world.setenv(DEEPSEEK_SEARCH_BASE_URL=site.url, HTTP_PROXY=site.url, http_proxy=site.url)
        world.setenv(no_proxy="127.0.0.1")
        result = world.run(allow_hosts=["docs.invalid"])
    direct, looked_up, local, search, searches = (r.last for r in world.requests[1:])
    for page in (direct, looked_up):
        assert "# Manual" in page and KEY not in page
        assert "Read the rest in" in page and "Paragraph 2999" not in page
    assert "non-public" in local and len(site.seen) == 5
    assert "Rounding" in search and "Rounding" in searches
    assert world.requests[-1].extends(world.requests[0])
    with Store() as store:
        one, two = (e for e in store.ledger.entries(result.session_id) if e.purpose == "search")
    assert one.estimated and two.cost_usd == 2 * one.cost_usd > 0
    world.restart()
    assert world.run("More.", resume=result.session_id).answer == "Resumed."


def test_a_search_goes_to_the_users_server_and_stops_at_the_budget(world, monkeypatch):
    search = call("web_search", query="rounding")
    model = world.serve({"Perform a web search": [], "": [search, search]})
    monkeypatch.delenv("DEEPSEEK_SEARCH_BASE_URL")
    world.setenv(HTTPS_PROXY=model.url, https_proxy=model.url, no_proxy="127.0.0.1")
    world.run()
    assert sum("Perform a web search" in request.text for request in model.requests) >= 2
    assert model.strays == []
    model = world.serve([search])
    assert world.run(budget=1e-6).status == "limit" and len(model.requests) == 1


def test_read_image(world):
    world.write({"dot.png": PIXEL, "text.png": "words"})
    model = world.serve(
        [
            call("read", filePath="dot.png"),
            call("read_image", filePath="dot.png"),
            call("read_image", file_path=str(world.project / "dot.png")),
            call("tool", name="read_image", arguments={"filePath": "dot.png"}),
            call("read_image", filePath="text.png"),
            Say("A dot."),
        ]
    )
    result = world.run()
    binary, *seen, wrong = (request.last for request in world.requests[1:])
    assert "read_image" in binary and all("[image]" in text for text in seen), seen
    assert "Error" in wrong and result.answer == "A dot."
    assert {stray.rpartition("/")[2] for stray in model.strays} <= {"files"}
