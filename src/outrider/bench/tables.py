"""A report in words and tables, the same for the terminal and the page."""

import math
from dataclasses import dataclass

from outrider.base.phrases import counted
from outrider.bench.report import Analysis, Comparison, Ratio
from outrider.bench.stats import Interval

_NONE = "–"


@dataclass(frozen=True)
class Figures:
    title: str
    note: str
    rows: list[list[str]]  # the first is the heading


def _share(value: float | None) -> str:
    return _NONE if value is None else f"{value:.0%}"


def _seconds(value: float | None) -> str:
    if value is None:
        return _NONE
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s"


def _dollars(value: float | None) -> str:
    """Cents, or three significant digits if that is finer."""
    if value is None:
        return _NONE
    digits = 2 - math.floor(math.log10(value)) if 0 < value < 1 else 2
    return f"${value:,.{digits}f}"


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _points(interval: Interval) -> str:
    return " to ".join(f"{bound * 100:+.1f}" for bound in interval)


def _ratio(ratio: Ratio | None) -> str:
    if ratio is None:
        return _NONE
    span = " to ".join(f"{bound:.2f}" for bound in ratio.interval or ()) or "too little data"
    return f"{ratio.ratio:.2f}× ({span})"


def subtitle(report: Analysis) -> str:
    return (
        f"{counted(report.tasks, 'task')}, {counted(report.repeats, 'repeat')}, "
        f"{counted(report.scored, 'attempt')} scored, {_dollars(report.spent_usd)} spent"
    )


def finding(comparison: Comparison, margin: float) -> str:
    """One comparison in a sentence or two."""
    arm, baseline = comparison.arm, comparison.baseline
    claim = {
        "better": f"{arm} passes more tasks than {baseline}",
        "worse": f"{arm} passes fewer tasks than {baseline}",
        "equivalent": f"{arm} is within {margin * 100:g} points of {baseline}",
        "too little data": f"{arm} is not shown to differ from {baseline}, nor to match it",
    }[comparison.verdict]
    cost = comparison.ratios.get("cost")
    return (
        f"{claim}: {comparison.difference * 100:+.1f} points (95% interval "
        f"{_points(comparison.interval)}) over {counted(comparison.tasks, 'task')}."
    ) + (f" It cost {cost.ratio:.2f}× as much." if cost else "")


def _columns(title: str, note: str, columns: dict[str, dict[str, str]]) -> list[Figures]:
    """A column per arm, since there are more figures than arms."""
    if not columns:
        return []
    labels = next(iter(columns.values()))
    rows = [[label, *(column[label] for column in columns.values())] for label in labels]
    return [Figures(title, note, [["", *columns], *rows])]


def _contest(c: Comparison) -> dict[str, str]:
    return {
        "Paired tasks": str(c.tasks),
        "Difference, points": f"{c.difference * 100:+.1f}",
        "95% interval": _points(c.interval),
        "Tasks won, lost": f"{c.wins}, {c.losses}",
        "Exact McNemar p": _p(c.mcnemar_p),
        "Outcomes that differ": _share(c.disagreement),
        "Tool-trace distance": f"{c.trace_distance:.2f}",
    }


def tables(report: Analysis) -> list[Figures]:
    arms = {
        arm.name: {
            "pass@1": f"{arm.pass_at_1:.1%}",
            "95% interval": " to ".join(map(_share, arm.interval)),
            "Tasks, attempts": f"{arm.tasks}, {arm.attempts}",
            "Cost per attempt": _dollars(arm.cost_usd),
            "Cost per pass": _dollars(arm.cost_per_pass_usd),
            "Input tokens": f"{arm.input_tokens:,.0f}",
            "Output tokens": f"{arm.output_tokens:,.0f}",
            "Cache rate": _share(arm.cache_rate),
            "… on the first step": _share(arm.cache_rate_first),
            "… on later steps": _share(arm.cache_rate_later),
            "Requests": f"{arm.requests:.1f}",
            "Wall time": _seconds(arm.wall_s),
            "Time to first token": _seconds(arm.first_token_s),
            "Step time": _seconds(arm.step_s),
            "Tool time": _seconds(arm.tool_s),
        }
        for arm in report.arms
    }
    against = {
        c.arm: {
            "Verdict": c.verdict,
            **_contest(c),
            "McNemar p, Holm": _p(c.holm_p),
            f"TOST p, ±{report.margin * 100:g} points": _p(c.tost_p),
            "Cost": _ratio(c.ratios.get("cost")),
            "Input tokens": _ratio(c.ratios.get("input tokens")),
            "Output tokens": _ratio(c.ratios.get("output tokens")),
            "Wall time": _ratio(c.ratios.get("wall time")),
        }
        for c in report.comparisons
    }
    baseline = report.comparisons[0].baseline if report.comparisons else ""
    return [
        *_columns("Arms", "Means per attempt; the last three rows are medians per request.", arms),
        *_columns(
            f"Against {baseline}",
            "Each task counts once, however often it was repeated. Brackets hold 95% intervals.",
            against,
        ),
        *_columns(
            "Noise floor (A/A)",
            "Each arm against its own other repeats: what chance alone does to these figures.",
            {c.arm: _contest(c) for c in report.noise},
        ),
    ]
