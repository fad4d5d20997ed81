"""A report as one HTML page, with no script and nothing to fetch."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

from outrider.bench.plots import plots
from outrider.bench.report import Analysis, Comparison
from outrider.bench.tables import Figures, finding, subtitle, tables

_MAX_CALLS = 60


def _tag(name: str, text: str, kind: str = "") -> str:
    return f"<{name}{kind and f' class={kind!r}'}>{escape(text)}</{name}>"


def _grid(rows: Iterable[Iterable[str]], kind: str = "") -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f"<div class='card {kind}'><table>{body}</table></div>"


def _heading(title: str, note: str) -> str:
    return _tag("h2", title) + _tag("p", note, "note")


def _table(table: Figures) -> str:
    head, *rows = table.rows
    cells = [[_tag("th", label), *(_tag("td", text) for text in rest)] for label, *rest in rows]
    return _heading(table.title, table.note) + _grid([[_tag("th", h) for h in head], *cells])


def _alignment(comparison: Comparison) -> str:
    worst = comparison.most_divergent
    calls, more = worst.calls[:_MAX_CALLS], len(worst.calls) - _MAX_CALLS
    rows = [
        [
            _tag("th", name),
            *(_tag("td", pair[side] or "·", "" if len({*pair}) == 1 else "odd") for pair in calls),
            *([_tag("td", f"{more} more")] if more > 0 else []),
        ]
        for side, name in enumerate((comparison.baseline, comparison.arm))
    ]
    return _tag("h3", f"{comparison.arm} on {worst.task}") + _grid(rows, "trace")


def _tasks(report: Analysis) -> str:
    def cell(passed: int, tried: int) -> str:
        kind = "" if not tried else "all" if passed == tried else "some" if passed else "none"
        return _tag("td", f"{passed}/{tried}" if tried else "–", kind)

    def spread(task: str) -> float:
        counts = (arm.passes[task] for arm in report.arms if task in arm.passes)
        rates = [passed / tried for passed, tried in counts]
        return max(rates) - min(rates)

    names = dict.fromkeys(task for arm in report.arms for task in arm.passes)
    rows = [
        [_tag("th", task), *(cell(*arm.passes.get(task, (0, 0))) for arm in report.arms)]
        for task in sorted(names, key=spread, reverse=True)
    ]
    head = [_tag("th", text) for text in ("", *(arm.name for arm in report.arms))]
    note = "Attempts passed. Tasks on which the arms disagree most come first."
    return _heading("Tasks", note) + _grid([head, *rows], "tasks")


def _body(report: Analysis) -> Iterator[str]:
    yield _tag("h1", report.name) + _tag("p", subtitle(report), "note")
    for comparison in report.comparisons:
        badge = _tag("strong", comparison.verdict, comparison.verdict.split()[0])
        words = _tag("span", finding(comparison, report.margin))
        yield f"<p class='card finding'>{badge}{words}</p>"
    yield from (_tag("p", warning, "warning") for warning in report.warnings)
    yield "<div class='plots'>"
    for title, caption, svg in plots(report):
        image = f"<img alt='{title}' src='data:image/svg+xml;base64,{b64encode(svg).decode()}'>"
        yield f"<figure class='card'><h3>{title}</h3>{image}{_tag('figcaption', caption)}</figure>"
    yield "</div>"
    yield from map(_table, tables(report))
    if divergent := [comparison for comparison in report.comparisons if comparison.trace_distance]:
        yield _heading("Tool traces", "The pair of attempts that differ most, call by call.")
        yield from map(_alignment, divergent)
    if report.arms:
        yield _tasks(report)
    setups = "; ".join(f"{arm.name}: {arm.description}" for arm in report.arms)
    yield _tag("footer", f"{setups}. Seed {report.seed}. Made by outrider bench.", "note")


def render(report: Analysis) -> str:
    style = files("outrider.bench").joinpath("page.css").read_text(encoding="utf-8")
    return (
        "<!doctype html><html lang='en'><meta charset='utf-8'>"
        "<meta name='viewport' content='width=device-width, initial-scale=1'>"
        f"{_tag('title', report.name)}<style>{style}</style><main>{''.join(_body(report))}</main>"
        "</html>\n"
    )
