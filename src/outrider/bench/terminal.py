"""Progress and reports in the terminal."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from outrider.bench.report import Analysis
from outrider.bench.runner import Tally
from outrider.bench.tables import Figures, finding, subtitle, tables

_GUTTER = 3


def _text(text: str, style: str = "") -> Text:
    """Task ids and programs' output are shown as text, never as markup or control codes."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), style)


@contextmanager
def progress_bar(budget_usd: float) -> Iterator[Callable[[Tally], None]]:
    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(state: Tally) -> None:
            spent = f"${state.spent_usd:.2f} of ${budget_usd:.2f}"
            bar.update(task, completed=state.done, total=state.total, description=spent)
            if attempt := state.latest:
                word = {True: "passed", False: "failed", None: "not scored"}[attempt.passed]
                line = f"[{state.done}/{state.total}] {attempt.arm}, {attempt.task}"
                line += f" #{attempt.repeat + 1}: {word}" + (attempt.note and f" ({attempt.note})")
                style = "yellow" if attempt.passed is None else "dim"
                bar.console.print(_text(line, style), soft_wrap=True)

        yield show


def _grids(table: Figures, width: int) -> Iterator[Table]:
    """The table in as many parts as it takes for no figure to wrap."""
    labels, *columns = zip(*table.rows, strict=True)
    room = width - max(map(len, (table.title, *labels)))
    each = max(len(cell) for column in columns for cell in column) + _GUTTER
    size = max(1, room // each)
    for start in range(0, len(columns), size):
        grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        grid.add_column(_text(table.title), overflow="fold")
        head, *rows = zip(labels, *columns[start : start + size], strict=True)
        for heading in head[1:]:
            grid.add_column(_text(heading), justify="right", overflow="fold")
        for row in rows:
            grid.add_row(*map(_text, row))
        yield grid


def show(report: Analysis) -> None:
    console = Console()
    console.print(_text(report.name, "bold") + _text(f": {subtitle(report)}", "not bold"))
    for table in tables(report):
        for grid in _grids(table, console.width):
            console.line()
            console.print(grid)
        console.print(_text(table.note, "dim"))
    for comparison in report.comparisons:
        verdict = _text(f"{comparison.verdict.capitalize()}. ", "bold")
        console.line()
        console.print(verdict + _text(finding(comparison, report.margin), "not bold"))
    for warning in report.warnings:
        console.line()
        console.print(_text(warning, "yellow"))
