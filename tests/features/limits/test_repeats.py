import pytest

from outrider.features.limits.repeats import Cycles


def verdicts(calls):
    cycles, seen = Cycles(), []
    for call in calls:
        seen.append(cycles.observe(*call))
        if seen[-1] == "stalled":
            break
    return seen


def bash(command, result=""):
    return "bash", {"command": command}, result


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_one_warning_then_stalled(length):
    seen = verdicts([bash(f"cat {n}") for n in range(length)] * 9)
    assert [verdict for verdict in seen if verdict != "ok"] == ["warn", "stalled"]
    assert seen.index("warn") == 3 * length - 1


def test_rechecking_the_same_files():
    pair = [("read", {"filePath": "stock.py"}, "1: x = 1"), bash("git status", "clean")]
    assert verdicts(pair * 400) == ["ok"] * 5 + ["warn", "ok", "stalled"]


@pytest.mark.parametrize(
    "result",
    [
        "1 failed in 0.{n}1s",
        "Time: {n}5 ms",
        "2031-01-02T10:00:0{n}Z down",
        "# duration_ms {n}.5",
        "<Cart at 0x7f00aa00bb0{n}>",
        "[all of it is in /home/a/.outrider/output/out-k{n}x.log]",
    ],
)
def test_noise_is_not_progress(result):
    calls = [
        ("bash", {"command": "pytest", "description": f"try {n}"}, result.format(n=n))
        for n in range(9)
    ]
    assert verdicts(calls)[-1] == "stalled"


def test_progress_is_no_cycle():
    edits = [c for n in range(40) for c in (("edit", {"new": n}, "ok"), bash("pytest", "1 failed"))]
    fewer = [bash("pytest", f"{n} failed in 1s") for n in range(40)]
    assert set(verdicts(edits + fewer)) == {"ok"}


@pytest.mark.parametrize(
    "poll",
    [
        [bash("sleep 5 && cat state", "busy")],
        [bash("sleep 5"), bash("cat state", "busy")],
        [("job_output", {"id": 1}, "running")],
    ],
)
def test_polling_may_go_on_but_not_for_ever(poll):
    assert set(verdicts(poll * 25)) == {"ok"}
    assert [verdict for verdict in verdicts(poll * 99) if verdict != "ok"] == ["warn", "stalled"]
