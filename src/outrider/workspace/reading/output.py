"""Present a command's output: whole if short, digested if it is a log, and otherwise paged."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO

from outrider.base.errors import ToolError
from outrider.workspace.reading.digest import Digest, weight
from outrider.workspace.reading.intent import asks_to_see, does_work, sets_own_limit, shows_more
from outrider.workspace.reading.lines import (
    WIDTH,
    Level,
    as_displayed,
    level,
    tidy,
    without_escapes,
)
from outrider.workspace.reading.scan import Scan
from outrider.workspace.reading.trimming import trim

BUDGET_CHARS = 4000  # about 1,300 tokens of a typical log
PASSED_CHARS = 1500  # of the warnings and logs around tests that passed
TRIMMED_BYTES = 300_000  # a longer log is only digested, which reads it in blocks
PAGE_CHARS = 20_000  # of output that the model asked to see


@dataclass(frozen=True)
class Shown:
    text: str
    cut: bool  # if so, the text names the output file, which must be kept


def present(output: Path, command: str, *, failed: bool, room: int = PAGE_CHARS) -> Shown:
    page_chars = min(PAGE_CHARS, max(room, BUDGET_CHARS))
    try:
        file = output.open("rb")
    except OSError as error:
        raise ToolError(
            f"Cannot read the command's output at {output}: {error.strerror}."
        ) from None
    with file:
        if does_work(command) and (shown := _test_run(file, output, command, page_chars, failed)):
            return shown
        file.seek(0)
        start = file.read(4 * page_chars).decode(errors="replace")
        whole = not file.read(1)
        text = as_displayed(start).rstrip("\n")
        if whole and len(text) <= BUDGET_CHARS:
            return Shown(text, cut=False)
        is_diff = not failed and "\ndiff --git " in f"\n{text[:BUDGET_CHARS]}"
        asked = is_diff or asks_to_see(command)
        printed = not (asked or does_work(command) or _reads_as_log(text[:page_chars]))
        if whole and len(text) <= page_chars and (asked or printed or sets_own_limit(command)):
            return Shown(text, cut=False)
        file.seek(0)
        if asked:
            total = sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))
            return Shown(_page(without_escapes(start)[:page_chars], total, output), cut=True)
        scan = Scan(file)
        if printed and not failed:
            page = _page(without_escapes(start)[:page_chars], scan.total, output)
            return Shown(page + _further_on(scan, page.count("\n")), cut=True)
        return Shown(_digested(scan, output, failed), cut=True)


def _test_run(file: BinaryIO, output: Path, command: str, room: int, failed: bool) -> Shown | None:
    """The runner's own output is trimmed, and condensed if need be. The rest is left whole."""
    data = file.read(TRIMMED_BYTES)
    if file.read(1) or asks_to_see(command):
        return None
    lines = as_displayed(data.decode(errors="replace")).rstrip("\n").split("\n")
    among_files = shows_more(command)
    if not (runs := trim(lines, among_files=among_files)):
        return None
    log = list(lines)
    for run in runs:
        log[run.own.start : run.own.stop] = run.lines
    own = ["\n".join(filter(None, run.lines)) for run in runs]
    others = sum(len(line) + 1 for line in lines)
    others -= sum(len(lines[n]) + 1 for run in runs for n in run.own)
    limited = sets_own_limit(command)
    long = []
    if others + sum(map(len, own)) > (room if limited else BUDGET_CHARS):
        condensed = sum(min(len(text), BUDGET_CHARS) for text in own)
        if others + condensed > room or not (limited or among_files):
            totals = [line for run in runs for line in run.totals][-8:]
            return Shown(_digested(_scan(log), output, failed, 0, totals), cut=True)
        long = [n for n, text in enumerate(own) if len(text) > BUDGET_CHARS]
    for n in long:
        own[n] = _digested(_scan(runs[n].lines), output, failed, runs[n].own.start, runs[n].totals)
    for run, text in reversed(list(zip(runs, own, strict=True))):
        lines[run.own.start : run.own.stop] = [text]
    details_gone = any(run.details_gone for run in runs)
    whole = [f"[Whole output: {output}]"] * (details_gone and not long)
    return Shown("\n".join([*lines, *whole]).strip("\n"), cut=details_gone or bool(long))


def _scan(lines: list[str]) -> Scan:
    return Scan(BytesIO("\n".join(lines).encode()))


def _digested(
    scan: Scan, output: Path, failed: bool, lines_above: int = 0, totals: Sequence[str] = ()
) -> str:
    where = f"Read or grep the whole at {output}]"
    passed = totals and not failed and all(level(g.text) != Level.ERROR for g in scan.groups)
    budget = PASSED_CHARS if passed else BUDGET_CHARS
    digest = Digest(scan, budget - weight(where) - 120, failed=failed)
    shown = digest.render(lines_above)
    shown = "\n".join([shown, *(line for line in totals if tidy(line.encode()) not in shown)])
    held = f"; not shown: {counts} lines" if (counts := digest.left_out()) else ""
    return f"{shown}\n[Cut from {scan.total} lines{held}. {where}"


def _reads_as_log(text: str) -> bool:
    """Whatever printed it: a list of tests that pass, or one line over and over."""
    lines = text.split("\n")
    sample = lines[:: len(lines) // 200 + 1]
    passing = sum(level(line[:WIDTH]) == Level.PASSING for line in sample)
    repeats = sum(line == following for line, following in pairwise(lines))
    return passing > len(sample) / 2 or repeats > 0.9 * len(lines)


def _further_on(scan: Scan, shown: int) -> str:
    """An exit code of 0 is no proof that the later pages hold no error."""
    later = (g.first for g in scan.groups if g.first >= shown and level(g.text) == Level.ERROR)
    indexes = sorted({*islice(later, 3), scan.total - 1})
    return "".join(f"\n[Line {n + 1}: {scan.line(n)}]" for n in indexes if n >= shown)


def _page(start: str, total: int, output: Path) -> str:
    lines, newline, _ = start.rpartition("\n")
    if not newline:
        return (
            f"{start}\n[Line 1 is cut here. See more with `cut -c {len(start) + 1}-` on {output}]"
        )
    shown = lines.count("\n") + 1
    return f"{lines}\n[Lines 1-{shown} of {max(total, shown + 1)}. Read the rest in {output}]"
