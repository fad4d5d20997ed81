"""What a recorded run costs, and what ends it early."""

import pytest
from peers import scripted_agent

from outrider.config.schema import Config, Price
from outrider.core.events import ToolStarted
from outrider.core.store.store import Store
from outrider.features.delegation.recorded import Recorded


@pytest.fixture
def recorded(delegates, tmp_path):
    async def run(task, settings=None, **options):
        config = Config(agents={"peer": scripted_agent()}, **settings or {})
        fixed = {"store": store, "name": "peer", "cwd": tmp_path, "session": "one"}
        recorded = Recorded(config=config, task=task, **fixed | options)
        await recorded.run(delegates)
        return recorded, store.ledger.total(recorded.session)

    with Store() as store:
        yield run


async def test_a_cost_that_is_missing_or_zero_is_priced_or_capped_but_never_free(recorded):
    _, unknown = await recorded("spend 0; say Hi")
    assert (unknown.cost_usd, unknown.unpriced_tokens) == (None, 109)
    capped, total = await recorded("say Hi", {"unpriced_token_cap": 100})
    assert capped.status == "limit" and "unpriced_token_cap" in capped.reason and total == unknown

    prices = {"prices": {"scripted/small": Price(input=1e4, cached=1e3, output=1e5)}}
    _, priced = await recorded("say Hi", prices, session="two")
    assert priced.cost_usd == pytest.approx(0.7 + 0.03 + 0.9)
    crashed, guessed = await recorded("say Half an answer; die", session="three")
    assert crashed.reason.startswith("crash: ") and guessed.unpriced_tokens > 0


async def test_a_run_that_passes_the_budget_as_it_ends_keeps_its_answer(recorded):
    last, total = await recorded("say Finished; spend 11")
    assert (last.status, last.outcome.answer, total.cost_usd) == ("done", "Finished", 11)
    refused, total = await recorded("write more.txt", task_id=last.task_id)
    assert (refused.status, refused.id, total.requests) == ("limit", f"{last.task_id}.2", 1)
    assert refused.outcome.remote_session == last.outcome.remote_session


async def test_a_run_ends_when_its_parent_may_no_longer_write(recorded):
    events = []

    def may_write():
        return not any(isinstance(event, ToolStarted) for event in events)

    run, _ = await recorded("tool first; stall", on_event=events.append, may_write=may_write)
    assert run.status == "error" and "read-only work cannot go to it" in run.reason


async def test_read_only_work_is_not_delegated(recorded, tmp_path):
    run, total = await recorded("write made.txt", may_write=lambda: False)
    assert (run.outcome.failure.category, total.requests) == ("permission", 0)
    assert not list(tmp_path.iterdir())
