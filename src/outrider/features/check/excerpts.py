"""The part of a failure's output that is worth showing."""

import re

from outrider.base.phrases import clipped

_NOISE = re.compile(  # colours, blank lines and the runner's own stack frames
    r"(?m)\x1b\[[\d;]*m|^\s*\n"
    r"|^\s*at .*(?:node_modules|node:|<anonymous>\)|org\.(?:junit|gradle)\.|java\.base/).*\n?"
    r"|^ +(?:\S.* \()?node:\w[\w/]*:\d+:\d+\)?$\n?|^ +(?:new )?[\w.]+ \(<anonymous>\)$\n?"
)
_ERROR = re.compile(r"[\w.]*(?:Error|Exception|Failure)\b|panic: |error(?:\[\w+\])?: ")
_PLACE = re.compile(r'^(?!.*(?:-packages|/lib/python[\d.]+)/).*\.\w+(?::|", line )\d')
_POINT = re.compile(r" *ok(?: \d+\b| - |$)| *1\.\.\d+$")
_TAP = re.compile(r"(?m)^ *(?:(?:not )?ok \d|1\.\.\d+$|# Subtest: )")
_MOST_HEADINGS = 8  # in a row, which leaves room for a runner's totals


def brief(detail: str) -> str:
    """Its ends, and from between them the first errors and the places nearest to them."""
    lines = _NOISE.sub("", detail).rstrip().splitlines()
    errors = [n for n, line in enumerate(lines) if _ERROR.match(line)]
    places = [n for n, line in enumerate(lines) if _PLACE.search(line)]
    near = [n + more for n in (*places[:2], *places[-2:]) for more in (0, 1)]
    near += [n + more for n in (*errors[:1], *errors[-1:]) for more in range(4)]
    kept = {*range(5), *near, *range(len(lines) - 6, len(lines))} if lines[20:] else range(20)
    shown = (
        clipped(line, 240) if n in kept else "…"
        for n, line in enumerate(lines)
        if n in kept or n - 1 in kept
    )
    return "\n".join(shown)


def without_passes(output: str) -> str:
    """Less TAP's passing tests with their headings, which would come before the failure."""
    if not _TAP.search(output):
        return output
    kept: list[str] = []
    headings: list[str] = []
    passed = in_block = False
    for line in output.splitlines():
        if in_block or (passed and line.strip() == "---"):
            passed, in_block = False, line.startswith(" ") and line.strip() != "..."
        elif passed := bool(_POINT.match(line)):
            headings = []
        elif line.lstrip().startswith("# "):
            headings.append(line)
        else:
            kept += [*headings[-_MOST_HEADINGS:], line]
            headings = []
    return "\n".join([*kept, *headings[-_MOST_HEADINGS:]])
