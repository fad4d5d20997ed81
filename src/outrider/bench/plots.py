"""The page's plots, as SVG."""

import io
from collections.abc import Iterator

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from outrider.bench.report import Analysis

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_GREY = "#8a94a0"


def _axes() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_GREY)
    axes.tick_params(color=_GREY, labelsize=9)
    axes.set_axisbelow(True)
    return figure, axes


def _legend(figure: Figure) -> None:
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)


def _value(report: Analysis) -> Figure:
    figure, axes = _axes()
    for index, arm in enumerate(report.arms):
        colour, x = _COLOURS[index % len(_COLOURS)], arm.cost_usd
        axes.plot([x, x], arm.interval, color=colour, alpha=0.6)
        axes.plot(x, arm.pass_at_1, "o", color=colour, label=arm.name, clip_on=False)
    axes.set_xlim(0, max(arm.cost_usd for arm in report.arms) * 1.15 or 1)
    axes.set(ylim=(0, 1.02), xlabel="Cost per attempt, US dollars", ylabel="pass@1")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", nbins=5)
    axes.ticklabel_format(axis="x", style="plain")
    axes.grid(axis="y", alpha=0.25)
    _legend(figure)
    return figure


def _differences(report: Analysis) -> Figure:
    figure, axes = _axes()
    names, rows = [arm.name for arm in report.arms], [*report.comparisons, *report.noise]
    axes.axvspan(-report.margin * 100, report.margin * 100, color="#009e73", alpha=0.12, lw=0)
    axes.axvline(0, color=_GREY, lw=0.8)
    for y, row in enumerate(rows):
        colour = _COLOURS[names.index(row.arm) % len(_COLOURS)]
        colour = _GREY if row.arm == row.baseline else colour
        axes.plot([bound * 100 for bound in row.interval], [y, y], color=colour)
        axes.plot(row.difference * 100, y, "o", color=colour)
    labels = [f"{r.arm} vs {'itself' if r.arm == r.baseline else r.baseline}" for r in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Points of pass@1")
    return figure


def _tokens(report: Analysis) -> Figure:
    figure, axes = _axes()
    rates = [(arm, arm.cache_rate or 0) for arm in report.arms]
    parts = {
        ("Uncached input", "#34495e"): [arm.input_tokens * (1 - rate) for arm, rate in rates],
        ("Cached input", "#bcc7d2"): [arm.input_tokens * rate for arm, rate in rates],
        ("Output", "#e69f00"): [arm.output_tokens for arm in report.arms],
    }
    names, left = [arm.name for arm in report.arms], [0.0] * len(rates)
    for (label, colour), sizes in parts.items():
        axes.barh(names, sizes, 0.55, left, label=label, color=colour)
        left = [start + size for start, size in zip(left, sizes, strict=True)]
    axes.set(xlim=(0, max(left) * 1.05 or 1), ylim=(len(names) - 0.5, -0.5), xlabel="Tokens")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.locator_params("x", nbins=5)
    _legend(figure)
    return figure


def _times(report: Analysis) -> Figure:
    figure, axes = _axes()
    parts = {
        ("First token", "#bcc7d2"): [arm.first_token_s or 0 for arm in report.arms],
        ("Whole reply", "#34495e"): [arm.step_s or 0 for arm in report.arms],
        ("Tools", "#e69f00"): [arm.tool_s or 0 for arm in report.arms],
    }
    rows = range(len(report.arms))
    for shift, ((label, colour), times) in enumerate(parts.items(), start=-1):
        axes.barh([row + shift * 0.22 for row in rows], times, 0.2, label=label, color=colour)
    axes.set_yticks(rows, [arm.name for arm in report.arms])
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel="Seconds")
    _legend(figure)
    return figure


def plots(report: Analysis) -> Iterator[tuple[str, str, bytes]]:
    """Each plot's title, caption and SVG. The same report gives the same bytes."""
    if not report.arms:
        return
    drawn = [
        ("Passes against cost", "Up and to the left is better. Lines are 95% intervals.", _value),
        ("Differences", "95% intervals. The band is the margin of equivalence.", _differences),
        ("Tokens per attempt", "Uncached input and output are what cost most.", _tokens),
        ("Time per step", "Medians. Tool time runs until the results are sent back.", _times),
    ]
    for title, caption, draw in drawn:
        if draw is not _differences or report.comparisons or report.noise:
            svg = io.BytesIO()
            with rc_context({"svg.hashsalt": title}):
                draw(report).savefig(svg, format="svg", metadata={"Date": None})
            yield title, caption, svg.getvalue()
