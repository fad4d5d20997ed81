"""Take out of a test run's output what tells a model nothing: progress, banners, runners' frames.

Only lines that are recognised go, so whatever else the command printed stays as it was.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

FEW_PASSES = 8  # so few are named because somebody wants to see them
_RULER_WIDTH = 70  # a shorter one is not the runner's
_LEAD_UP = 3  # lines of source that are kept above the one that failed

_PROGRESS = re.compile(
    r"(?:\S+\.\w+ )?[.sxXFE]+ +\[ *\d+(?:%|/\d+)\]$|[.sxXFE]{8,}$|\S+\.py [.sxX]+$|  [․·]{8,}$"
    r"|=+ test session starts =+$|platform \w+ -- Python|hypothesis profile "
    r"|(?:rootdir|cachedir|configfile|plugins|testpaths|asyncio): "
    r"|(?:collecting ... )?collected [1-9]\d* items?$|-- Docs: https://docs.pytest.org"
    r"|> \S+@\d\S* \S+$|TAP version \d+$|(?:#|ℹ) (?:cancelled|skipped|todo) 0$"
    r"|=== (?:RUN|PAUSE|CONT|NAME) |running [1-9]\d* tests?$|note: run with `RUST_BACKTRACE"
    r"| +(?:Compiling|Downloaded|Downloading) \S+ v\d| +Finished .* in [\d.]+m?s$"
)
_PASS = re.compile(
    r"\S+::.* PASSED(?: +\[ *\d+%\])?$|\[gw\d+\] \[ *\d+%\] PASSED |.* \.\.\. ok$| *ok \d+(?: |$)"
    r"| +[✓✔√] |[✓✔] .* \([\d.]+ms\)$| *--- PASS: | ?PASS +\S+\.[cm]?[jt]sx?(?: |$)"
)
_FRAME = re.compile(
    r"\s+(?:at )?(?:async )?(?:[^(]*\()?node:\w[\w/]*:\d"
    r"|\s+at .*node_modules/(?:@?(?:jest|vitest|tapjs)[\w-]*|mocha|tape|tinypool)/"
    r"|\s+at (?:org\.junit|org\.gradle|java\.base/|jdk\.internal|org\.apache\.maven\.surefire)"
    r"|\s+(?:at )?(?:new )?[\w.]+ \(<anonymous>\)$"
)
_FIXTURE = re.compile(
    r"\b\w+ = (?:<[^=]* at 0x[0-9a-f]+>|<\S+ testMethod=\w+>|PosixPath\('\S*/pytest-\S*'\))(?:, |$)"
)
# These are followed by their indented source.
_PYTHON_FRAME = re.compile(
    r'(?:  File ")?\S*/(?:(?:python|pypy)[\d.]+t?|(?:site|dist)-packages)'
    r'/(?:_pytest|pluggy|unittest|importlib)/\S+\.py(?:", line \d+|:\d+: in )'
    r'|  File "<frozen '
)
_SUMMARY = re.compile(
    r"=* ?\d+ (?:passed|failed|errors?)\b.* in [\d.]+s|(?:OK|FAILED)(?: \(.*\))?$|test result: "
    r"|(?:ok|FAIL)\s+\S+\s+(?:[\d.]+s|\(cached\))|(?:#|ℹ) (?:fail|pass|duration_ms) +\d"
    r"|  \d+ (?:passing|failing)|Tests: +\d|Time: +\d| +Duration +\d"
)
# Only a runner prints these, whereas any file may have a line that looks like a passing test.
_BEGINNING = re.compile(
    r"=+ (?:test session starts|FAILURES|ERRORS) =+$|[.sxXFE]+ +\[ *\d+%\]$|> \S+@\d\S* \S+$"
    r"|TAP version \d+$|=== RUN |running [1-9]\d* tests?$|(?:FAIL|ERROR): \w+ \([\w.]+\)"
)
_UNDER_WAY = re.compile(r"\S+\.py [.sxX]+$|=== RUN ")
_SECTION = re.compile(r"_+ (\S[^[]*?)(?:\[.*\])? _+$")  # pytest's heading of one failure
_RULER = re.compile(r"([=_-])\1{7,}|(?:_ ){8,}")


@dataclass(frozen=True)
class Trimmed:
    own: range  # where the runner's output is, among the lines that were given
    lines: list[str]  # those lines, each empty if it went
    details_gone: bool  # more than progress

    @property
    def totals(self) -> list[str]:
        """The runner's last few summaries."""
        return [line[:200] for line in self.lines if _SUMMARY.match(line[:200])][-8:]


def trim(lines: list[str], *, among_files: bool) -> list[Trimmed]:
    """The test runs in a command's output. `among_files` if it also shows files or diffs."""
    return [_trimmed(lines, run) for run in (_each_run if among_files else _one_run)(lines)]


def _one_run(lines: list[str]) -> Iterator[range]:
    patterns = (_PROGRESS, _PASS, _BEGINNING, _SUMMARY)
    marks = [
        n
        for n, line in enumerate(lines)
        if len(line) < 2_000 and any(p.match(line) for p in patterns)
    ]
    if marks:
        # Some runners list their failures last, below the summary.
        frames = (n for n, line in enumerate(lines) if _FRAME.match(line[:500]))
        yield range(marks[0], 1 + max([marks[-1], *frames]))


def _each_run(lines: list[str]) -> Iterator[range]:
    """From a beginning to the next summary. The model will quote what lies outside in its edits."""
    begun = passing = None
    for n, line in enumerate(lines):
        if len(line) >= 2_000:
            continue
        if _SUMMARY.match(line):
            yield range(next(start for start in (begun, passing, n) if start is not None), n + 1)
            begun = passing = None
        elif begun is None and _BEGINNING.match(line):
            begun = n
        elif passing is None and _PASS.match(line):
            passing = n


def _trimmed(lines: list[str], run: range) -> Trimmed:
    own = lines[run.start : run.stop]
    passes = set(_passes(own))
    count = sum(bool(_PASS.match(own[n])) for n in passes)
    passes = passes if count > FEW_PASSES else set()
    details = {*_frames(own), *_repeats(own)}
    gone = passes | details | {n for n, line in enumerate(own) if _PROGRESS.match(line[:300])}
    if _UNDER_WAY.match(own[-1][:300]):  # the run hung or died, and this says where
        gone.discard(len(own) - 1)
    kept = ["" if n in gone else _short(line) for n, line in enumerate(own)]
    if passes:
        kept[min(passes)] = f"[{count} passing tests are not listed]"
    return Trimmed(run, kept, bool(details))


def _short(line: str) -> str:
    if len(line) >= _RULER_WIDTH and _RULER.match(line):
        return _RULER.sub(lambda ruler: ruler[0][:3], line)
    return _FIXTURE.sub("", line) if len(line) < 500 and re.match(r"\w+ = ", line) else line


def _passes(lines: list[str]) -> Iterator[int]:
    """Those that name a passing test, with their timings and the headings over nothing else."""
    below: str | None = None  # the nearest line under this one, if it goes
    failed = False  # under the heading to come, which in tape is the only name of the test
    for n in reversed(range(len(lines))):
        line = lines[n][:2_000]
        if not line.strip():
            continue
        if below is not None and below.lstrip()[:1] in "✓✔√":
            heads = 0 < _indent(line) < _indent(below) and line.split()[0][0] not in "✕✗✘✖×●"
            heads = heads and not re.match(r" *\d+(?:\)| passing| failing)", line)
        else:
            heads = below is not None and line.lstrip().startswith("# ") and "ok" in below
            heads = heads and (not failed or "# Subtest: " in line)
        failed = line.startswith("not ok") or (failed and not line.startswith("# "))
        if _PASS.match(line) and "# SKIP" not in line:
            yield n
            below = line
            yield from _timing(lines, n + 1)
        elif heads:
            yield n
            below = None
        else:
            below = None


def _timing(lines: list[str], start: int) -> range:
    """The block that node:test puts under a result."""
    block = [line.strip() for line in lines[start : start + 4]]
    timed = block[:1] == ["---"] and "..." in block
    return range(start, start + block.index("...") + 1 if timed else start)


def _frames(lines: list[str]) -> Iterator[int]:
    """The runner's own frames, and source that is far above a failing line."""
    depth = None
    for n, line in enumerate(lines):
        if _PYTHON_FRAME.match(line[:500]):
            depth = _indent(line)
            yield n
        elif depth is not None and _indent(line) > depth:
            yield n
        else:
            depth = None
            if _FRAME.match(line[:500]):
                yield n
        if line.startswith(">   "):
            start = next((s for s in range(n, 0, -1) if not lines[s - 1].startswith("    ")), 0)
            yield from range(start, n - _LEAD_UP)


def _repeats(lines: list[str]) -> Iterator[int]:
    """In the further failures of one parametrised test, the lines that the first has too."""
    shown: dict[str, set[str]] = {}
    earlier: set[str] = set()
    own: set[str] = set()
    for n, line in enumerate(lines):
        if heading := _SECTION.match(line[:500]):
            own = shown.setdefault(heading[1], set())
            earlier = set(own)
        elif line.startswith("====="):
            earlier, own = set(), set()
        elif line in earlier and not line.startswith("E "):
            yield n
        own.add(line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
