import pytest
from playwright.sync_api import sync_playwright
from programs import need

from outrider.bench import page, terminal, traces
from outrider.bench.report import build
from outrider.bench.results import Attempt, Schedule, TraceStep

MARKUP = "<img src=x onerror=alert(1)>[/bold]\x1b[2J"


def experiment(tasks, repeats, passed):
    plan = Schedule("trial", {"a": "", "b": ""}, {}, dict.fromkeys(tasks, ""), [], repeats, 0.05, 0)
    attempts = [
        Attempt(arm, task, repeat, "", passed(arm, index, repeat), "", cost, 1.0, [step])
        for arm, cost, tool in (("a", 0.2, "read"), ("b", 0.1, MARKUP))
        for step in [TraceStep("m", 100, 300, 10, cost, 0.5, 0.1, 0.2, ["bash", tool])]
        for index, task in enumerate(tasks)
        for repeat in range(repeats)
    ]
    return plan, attempts


def test_repeats_add_no_evidence():
    plan, attempts = experiment(["x", "y", "z"], 20, lambda arm, *_: arm == "b")
    (comparison,) = build(plan, attempts, 0).comparisons
    assert (comparison.tasks, comparison.mcnemar_p) == (3, 0.25)
    assert comparison.verdict == "too little data" and comparison.interval[0] < 0
    assert comparison.ratios["cost"].interval is None


def test_figures_do_not_depend_on_the_order_of_attempts():
    tasks = [f"t{n}" for n in range(40)]
    plan, attempts = experiment(tasks, 2, lambda arm, n, r: n < (30 if arm == "b" else 10 + 4 * r))
    report = build(plan, attempts, 0)
    assert report == build(plan, attempts[::-1], 0)
    assert [(arm.pass_at_1, arm.cache_rate) for arm in report.arms] == [(0.3, 0.75), (0.75, 0.75)]
    (comparison,) = report.comparisons
    assert (comparison.verdict, comparison.wins, comparison.trace_distance) == ("better", 20, 0.5)
    assert comparison.ratios["cost"].ratio == pytest.approx(0.5)
    assert [noise.disagreement for noise in report.noise] == [0.1, 0]
    assert build(plan, attempts, 0, "b").comparisons[0].verdict == "worse"


def test_unscored_attempts_are_left_out_and_saturation_is_named():
    plan, attempts = experiment(
        ["x", "y"], 1, lambda arm, n, _: None if (arm, n) == ("b", 0) else True
    )
    report = build(plan, attempts, 0)
    assert [arm.pass_at_1 for arm in report.arms] == [1, 1] and report.comparisons[0].tasks == 1
    assert "3 of 4" in report.warnings[0] and "cannot tell the arms apart" in report.warnings[2]
    assert "0 of 4" in page.render(build(plan, [], 0))


def test_traces_align_across_harnesses():
    a, b = ["Read", "shell", "apply_patch"], ["read", "grep", "bash", "edit"]
    assert traces.align(a, b) == [
        ("read", "read"),
        ("", "grep"),
        ("bash", "bash"),
        ("edit", "edit"),
    ]
    assert (traces.distance(a, b), traces.distance([], [])) == (0.25, 0)


def test_the_page_is_whole_and_shows_names_as_text(capsys):
    plan, attempts = experiment([MARKUP, "y"], 2, lambda arm, n, r: n == r)
    plan.name = MARKUP
    report = build(plan, attempts, 0)
    terminal.show(report)
    printed = capsys.readouterr().out
    assert "[/bold]" in printed and "\x1b[2J" not in printed and "Too little data" in printed
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        fetched = []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.set_viewport_size({"width": 380, "height": 800})
        tab.set_content(page.render(report))
        assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
        assert tab.evaluate("document.documentElement.scrollWidth") == 380
        assert "<img src=x" in tab.inner_text(".tasks") and fetched == []
