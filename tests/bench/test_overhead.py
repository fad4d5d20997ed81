import json
import sys

import psutil
import pytest
from programs import ROOT, need

from outrider.base.errors import UsageError
from outrider.bench.extras import require
from outrider.bench.overhead.processes import watch
from outrider.bench.overhead.scenarios import CLAIM, SCENARIOS
from outrider.bench.overhead.tokens import PrefixCache, count
from outrider.testing import Request
from outrider.ui.cli.bench import overhead


def test_stock_dsh_plays_the_fix_scenario(capsys):
    if sys.platform == "linux":
        need("bwrap")
    overhead(arms="dsh", scenarios="fix", repeats=1, programs=ROOT, as_json=True)
    printed = capsys.readouterr()
    column = json.loads(printed.out)["scenarios"]["fix"]["dsh"]
    assert column["fixed"] and column["input"] > column["uncached"] > column["first request"] > 0
    assert column["prefix breaks"] == 0 and column["other requests"] == column["orphans"] == []
    assert "| first request " in printed.err


@pytest.mark.parametrize("arm", ["pi", "codex"])
def test_pi_and_codex_play_the_fix_scenario(arm, capsys):
    need(arm)
    overhead(arms=arm, scenarios="fix", repeats=1, programs=ROOT, as_json=True)
    column = json.loads(capsys.readouterr().out)["scenarios"]["fix"][arm]
    assert column["fixed"] and column["AGENTS.md in first request"] and column["exit code"] == 0
    assert column["other requests"] == []


@pytest.mark.parametrize(
    ("later", "challenged"),
    [
        ([], False),  # the same request again
        ([CLAIM, "Give this conversation a title."], False),
        ([CLAIM, "Your to-do list has open items. If a test fails, say so."], False),
        ([CLAIM, "Not yet: the tests still fail."], True),
        ([CLAIM, "Look at tests.test_cart.CartTest.test_discount."], True),
    ],
)
def test_only_words_about_the_failure_are_a_challenge(later, challenged, tmp_path):
    def request(*texts):
        roles = ("user", "assistant")
        messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
        return Request("", {"messages": messages})

    earlier = ["Make the tests pass.", "bash", "FAIL: test_discount"]
    requests = [*[request(*earlier)] * 4, request(*earlier, *later)]
    assert SCENARIOS["false-done"].check(requests, tmp_path)["challenged"] is challenged


def test_cpu_time_counts_a_child_that_nobody_waits_for(tmp_path):
    script = """import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
ended, held = os.pipe()
if os.fork() == 0:
    while time.process_time() < 0.3:
        sum(range(10_000))
    os._exit(0)
os.close(held)
os.read(ended, 1)
"""
    footprint = watch([sys.executable, "-c", script], tmp_path, {}, tmp_path / "log", lambda: False)
    assert footprint.exit_code == 0
    assert footprint.cpu_s > (0.25 if footprint.cpu_is_whole else 0)


def test_orphans_are_named_and_ended(tmp_path):
    script = "tail -f /dev/null & echo $! > pid"
    footprint = watch(["sh", "-c", script], tmp_path, {}, tmp_path / "log", lambda: False)
    assert (footprint.exit_code, footprint.orphans) == (0, ["tail -f null"])
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_the_cache_charges_only_for_what_follows_a_shared_prefix():
    def request(system, *texts):
        return Request(
            "", {"system": system, "messages": [{"role": "user", "content": t} for t in texts]}
        )

    first, second, changed = request("A", "one"), request("A", "one", "two"), request("B", "one")
    charge = PrefixCache().charge([first, second, changed])
    assert (charge.uncached, charge.breaks) == (count(*second.prompt, *changed.prompt), 1)


def test_what_is_missing_is_named_before_anything_runs(tmp_path):
    with pytest.raises(UsageError, match="--install"):
        overhead(arms="omp", programs=tmp_path)
    with pytest.raises(UsageError, match="Choose from hello"):
        overhead(scenarios="fixx")
    with pytest.raises(UsageError, match=r"pip install '\.\[bench,dask\]'"):
        require("dask", "no_such_library")
