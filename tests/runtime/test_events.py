"""The public `Event` keeps the kinds and the keys of `data` that 0.1.0 gave to programs."""

from world import call

from outrider.core.events import Thinking
from outrider.runtime.api import Event
from outrider.testing import Write

USAGE = {"input_tokens", "cached_tokens", "output_tokens", "cost_usd", "unpriced_tokens"}
RELEASED = {
    "started": {"parent"},
    "text": set(),
    "tool": {"id", "name", "arguments"},
    "tool-result": {"id", "name", "failed"},
    "diff": {"id", "path", "added", "removed"},
    "todos": {"todos"},
    "check": {"command", "passed", "exit_code", "output"},
    "usage": {*USAGE, "requests", "model", "context"},
    "notice": set(),
    "ended": {"status"},
}


def test_a_run_gives_every_released_kind_with_its_keys(quick):
    todo = {"content": "Write it", "status": "completed"}
    quick.serve([call("todo_write", todos=[todo]), Write("a.txt", "a\n")])
    id = quick.run(check="test -f a.txt").session_id
    data = {event.kind: event.data for event in quick.events}
    assert {kind: keys & data[kind].keys() for kind, keys in RELEASED.items()} == RELEASED
    assert {(e.session_id, e.agent, e.role) for e in quick.events} == {(id, id, "sisyphus")}
    assert todo.items() <= data["todos"]["todos"][0].items()
    assert (data["diff"]["path"], data["diff"]["added"], data["check"]["passed"]) == (
        "a.txt",
        1,
        True,
    )
    assert (data["started"]["parent"], data["ended"]["status"]) == (None, "verified")


def test_reasoning_keeps_its_kind():
    """A scripted model does not reason, so no run shows this one."""
    assert Event.of(Thinking(text="Hm.")) == Event("thinking", "", "", "", "Hm.")
