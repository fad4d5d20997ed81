import json
import sys

import psutil
import pytest
from programs import ROOT, need

from outrider.base.errors import UsageError
from outrider.bench.extras import require
from outrider.bench.overhead.processes import watch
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
