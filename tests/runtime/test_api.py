"""The Python API and its warm runtime."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from world import DSH, call

from outrider import UsageError
from outrider.testing import Bash, Say, Stall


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
    first, outrider, process = world.run("Say one"), world.outrider, world.process(DSH)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, "abc")) == ["a", "b", "c"] and world.process(DSH) == process
        process.kill()
        assert world.survivors() == []
        assert list(pool.map(run, "def")) == ["d", "e", "f"]
    assert world.run("Say two", resume=first.session_id).answer == "two"
    assert "Say one" in world.requests[-1].text


def test_a_stop_need_not_wait_for_the_runtime_to_start(world):
    model = world.serve(lambda request: Say("Here.") if "Speak." in request.text else Stall())
    outrider = world.outrider
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(outrider.run, "Wait.", permission="read-only")
        while wait([running], timeout=0.01).not_done:
            outrider.stop()
    assert running.result().status == "stopped"
    assert world.run("Speak.", resume=running.result().session_id).answer == "Here."
    assert "sandbox read-only" in model.requests[-1].text and len(model.requests) <= 2


def test_a_dsh_that_cannot_start_is_reported_with_its_own_words(world):
    model = world.serve([])
    (world.home / "dsh/profiles/outrider").mkdir(parents=True)
    (world.home / "dsh/profiles/outrider/cordis.patch.yml").write_text("{ not: [yaml")
    result = world.run()
    assert result.status == "error" and "dsh stopped unexpectedly" in result.reason
    assert "cordis.patch.yml" in result.reason and model.requests == []
    with pytest.raises(UsageError, match="task is empty"):  # the model never heard the first one
        world.run(None, continue_last=True)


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
