"""Waiting for a provider. The clock is the test's, except where a test says otherwise."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from outrider.features.limits import retries
from outrider.testing import Bash, HttpError, Say, Stall

FLASH, PRO = "deepseek-official/deepseek-flash", "deepseek-official/deepseek-v4-pro"


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    clock = SimpleNamespace(sleep=sleep, get_running_loop=asyncio.get_running_loop)
    monkeypatch.setattr(retries, "asyncio", clock)
    return taken


def notices(world):
    return [event.text for event in world.events if event.kind == "notice"]


def test_retry_after_is_counted_down_up_to_a_limit(quick, pauses):
    quick.serve([HttpError(429, 25), Say("Back."), HttpError(429, 3600)])
    assert quick.run().answer == "Back." and sum(pauses) == 25
    assert notices(quick) == [f"{FLASH} failed (429); trying again in {n} s." for n in (25, 20, 10)]
    assert "a pause of 60 minutes" in quick.run().reason and len(quick.requests) == 3


@pytest.mark.parametrize(("status", "seconds"), [(429, 91.5), (503, 15.5)])
def test_a_rate_limit_is_waited_out_for_over_a_minute(quick, pauses, status, seconds):
    quick.serve(lambda request: HttpError(status))
    assert "resume it with continue_last=True" in quick.run().reason and sum(pauses) == seconds


def test_a_model_that_has_answered_is_no_longer_skipped(quick, pauses):
    quick.configure(f'[roles.sisyphus]\nfallbacks = ["{PRO}"]')
    quick.serve([HttpError(503), HttpError(503), Bash("true"), Say("Done.")])
    assert quick.run().answer == "Done."
    assert [request.model[-3:] for request in quick.requests] == ["ash", "pro", "pro", "pro"]


def test_a_silent_provider_is_said_to_be(quick, monkeypatch):
    monkeypatch.setattr(retries, "SILENCE", 0.05)
    told = threading.Event()
    quick.serve([Stall("", told, Say("Awake."))])

    def watch(event):
        if event.kind == "notice" and event.text.startswith(f"{FLASH} has been silent for"):
            told.set()

    assert quick.run(on_event=watch).answer == "Awake."


def test_retry_after_is_honoured_through_dsh_in_real_time(world):
    lab = world.another_model([HttpError(429, 1.5), Say("Back.")])
    assert world.run(base_url=lab.url, model="m").answer == "Back."
    assert "custom/m failed (429); trying again in 2 s." in notices(world)
    assert lab.steps[1].received - lab.steps[0].received >= 1.5


def test_a_busy_model_is_waited_for_when_its_fallback_is_of_no_use(quick, pauses):
    quick.configure(f'[roles.sisyphus]\nfallbacks = ["{PRO}"]')
    quick.serve([HttpError(429), HttpError(404), HttpError(429, 5), Say("Back.")])
    assert quick.run().answer == "Back." and pauses == [5]
    assert [request.model[-3:] for request in quick.requests] == ["ash", "pro", "ash", "ash"]
