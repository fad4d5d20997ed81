"""The Python API and its warm runtime."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from world import call

from outrider import UsageError
from outrider.testing import Bash, Say, Stall


def dsh(world):
    (process,) = (process for process in world.processes() if "--profile" in process.cmdline())
    return process


def test_threads_share_one_runtime_which_is_replaced_when_it_dies(world):
    together = threading.Barrier(3, timeout=60)

    def echo(request):
        if "together" in request.last:
            together.wait()
        return Say(request.last.split()[-1])

    def run(word):
        threads = set()
        result = outrider.run(
            f"Say together {word}", on_event=lambda _: threads.add(threading.get_ident())
        )
        assert threads == {threading.get_ident()}
        return result.answer

    world.serve(echo)
    first, outrider, process = world.run("Say one"), world.outrider, dsh(world)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, "abc")) == ["a", "b", "c"] and dsh(world) == process
        process.kill()
        assert world.survivors() == []
        assert list(pool.map(run, "def")) == ["d", "e", "f"]
    assert world.run("Say two", resume=first.session_id).answer == "two"
    assert "Say one" in world.requests[-1].text


def test_a_stop_need_not_wait_for_the_runtime_to_start(world):
    model = world.serve(lambda request: Stall() if "Wait" in request.text else Say("Here."))
    outrider = world.outrider
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(outrider.run, "Wait.")
        while wait([running], timeout=0.01).not_done:
            outrider.stop()
    assert running.result().status == "stopped"
    assert world.run().answer == "Here." and len(model.requests) <= 2


def test_a_callback_that_raises_stops_the_run_and_so_does_closing(world):
    def fail(event):
        if getattr(event, "kind", "") in ("tool", "question"):
            raise LookupError("mine")

    question = call("ask_user_question", questions=[{"question": "Which?"}])
    model = world.serve([Bash("sleep 600"), question, question, Say("Blue."), Stall()])
    with pytest.raises(LookupError, match="mine"):
        world.run(on_event=fail)
    with pytest.raises(LookupError, match="mine"):
        world.run(ask=fail)
    assert len(model.requests) == 2
    assert world.run(ask=lambda _: "blue").answer == "Blue."
    assert model.requests[-1].last == "Which? blue"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(world.run)
        model.wait_for(5)
        world.outrider.close()
        assert running.result().status == "stopped"
    assert world.survivors() == []
    with pytest.raises(UsageError, match="closed"):
        world.run()
