"""Tells whether changes made a check easier to pass."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePath

from outrider.base.phrases import short, some
from outrider.features.check.machinery import Machinery, lines, machinery
from outrider.features.check.suites import BYPASSED, LANGUAGES, Demands, demands
from outrider.workspace.editing.change import Change

MAX_BYTES = 1 << 20  # a longer test file is compared by lines

_TEST_FOLDER = re.compile(r"(?:^|/)(?:(?:\w+[._])?[tT]ests?|specs?|__tests__|e2e)/")
_TEST_FILE = re.compile(
    r"(?:^|/)(?:test[_-][^/]*|tests?|[^/]*(?:[._-](?:test|spec|cy)|[a-z0-9](?:Tests?|Spec)))\.\w+$"
    r"|\.bats$|(?:^|/)t/.*\.t$"
)
_GOLDEN = re.compile(
    r"(?:^|/)(?:__snapshots__|testdata|goldens?|[^/]*-snapshots)/"
    r"|\.(?:snap|snapshot|ambr|golden|expected)$|\.(?:approved|verified|golden)\.\w+$"
    r"|(?:^|/)expected(?:[_-]output)?(?:/|\.(?:txt|out|json|csv)$)"
)
_LEAVES = re.compile(r"^(?:exit|return)(?: 0)?;?$|^skip\b|\bskip(?:_all|: *(?!false))")
_MANY_SNAPSHOTS = (".snap", ".snapshot", ".ambr")  # a new test adds to such a file
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")
_OTHER_CODE = (".sh", ".bats", ".dart", ".lua", ".hs", ".zig", ".pl", ".t", ".r", ".feature")
_PROSE = re.compile(
    r"(?i)readme.*|\.git\w+|requirements.*\.txt|.*\.(?:lock|log|csproj|bak|orig|rej)"
)


def matters(path: Path, workspace: Path, check: str) -> bool:
    """Whether `weakened` needs to see a change to this file. It goes by the name alone."""
    name, parts = _relative(path, workspace), machinery(workspace, check)
    return (
        _holds_tests(name)
        or bool(_GOLDEN.search(str(name)))
        or parts.is_script(name)
        or parts.shadows(name)
        or parts.settings(name, None) is not None
    )


def weakened(changes: Iterable[Change], workspace: Path, check: str) -> list[str]:
    """One warning for each file that asks less than before. It parses, so run it in a thread."""
    parts = machinery(workspace, check)
    files = {_relative(c.path, workspace): c for c in changes if c.before != c.after}
    files = {name: change for name, change in files.items() if not _rebuilt(change)}
    suites = {name: pair for name, change in files.items() if (pair := _suite(name, change))}
    gained = _gains(suites.values())
    arrived = {change.after for change in files.values() if change.before is None}
    warnings = []
    for name, change in sorted(files.items()):
        reason = _altered_machinery(name, change, parts)
        if not reason and name in suites:
            reason = _loss(*suites[name], gained)
        elif not reason and not (change.after is None and change.before in arrived):
            reason = _altered_data(name, change)
        if reason:
            warnings.append(f"{bytes(name).decode(errors='replace')}: {reason}")
    return warnings


def _rebuilt(change: Change) -> bool:
    """A test program or object file is the compiler's work. Its sources are what is judged."""
    return all(data is None or data.startswith(_COMPILED) for data in (change.before, change.after))


def _relative(path: Path, workspace: Path) -> PurePath:
    for root in (workspace, workspace.resolve()):
        if path.is_relative_to(root):
            return path.relative_to(root)
    return path


def _holds_tests(name: PurePath) -> bool:
    text = str(name)
    return name.suffix == ".rs" or bool(_TEST_FOLDER.search(text) or _TEST_FILE.search(text))


def _suite(name: PurePath, change: Change) -> tuple[Demands, Demands] | None:
    size = max(len(change.before or b""), len(change.after or b""))
    if name.suffix.lower() not in LANGUAGES or not _holds_tests(name) or size > MAX_BYTES:
        return None
    if _GOLDEN.search(str(name)):
        return None
    if name.suffix == ".rs" and b"test" not in (change.before or b"") + (change.after or b""):
        return Demands(), Demands()
    collected = name.suffix not in (".py", ".go") or bool(_TEST_FILE.search(name.name))
    try:
        return demands(name, change.before, collected), demands(name, change.after, collected)
    except RecursionError:
        return None


def _gains(suites: Iterable[tuple[Demands, Demands]]) -> Demands:
    """All that is new in any file, which is where a moved test turns up."""
    gained = Demands()
    for old, new in suites:
        gained.tests += new.tests - old.tests
        gained.assertions += new.assertions - old.assertions
        gained.values += new.values - old.values
        for test in new.tests - old.tests:
            gained.skips.setdefault(test, set()).update(new.skips[test])
    return gained


def _loss(old: Demands, new: Demands, gained: Demands) -> str | None:
    if new.focused > old.focused:
        return "a test was singled out, which skips the others"
    missing = old.tests - new.tests - gained.tests
    renamed_to = gained.tests - old.tests if missing else Counter()
    lost = old.assertions - new.assertions - gained.assertions
    if missing and (lost or missing.total() > renamed_to.total()):
        return f"test deleted: {_some(missing)}"
    marks = {
        test: new.skips.get(test, gained.skips.get(test, set())) - before
        for test, before in old.skips.items()
    }
    for test in missing:
        marks[test] = min((gained.skips[other] - old.skips[test] for other in renamed_to), key=len)
    if skipped := [test for test in marks if marks[test]]:
        bypassed = all(mark.startswith(BYPASSED) for test in skipped for mark in marks[test])
        return f"test {'mocked or bypassed' if bypassed else 'skipped'}: {_some(skipped)}"
    if old.tests and (replaced := (new.defined - old.defined) & old.imported):
        return f"it now defines what it imported: {_some(sorted(replaced))}"
    if lost:
        return "an assertion was removed, changed or bypassed"
    if old.values - new.values - gained.values:
        return "a test's input or expected value was removed or changed"
    return None


def _altered_machinery(name: PurePath, change: Change, parts: Machinery) -> str | None:
    if change.before is None and parts.shadows(name):
        return "this new file can stand in for the test runner"
    before, after = parts.settings(name, change.before), parts.settings(name, change.after)
    first_manifest = change.before is None and name.name in ("package.json", "Makefile")
    if before != after and not first_manifest:
        return "the check's configuration was changed"
    if name.name == "CMakeLists.txt" and before is not None:
        removed = set(_lines(change.before)) - set(_lines(change.after))
        if any(re.match(r"add_test|\w+_discover_tests", line) for line in removed):
            return "a test was removed or changed"
    is_suite = name.suffix in LANGUAGES and _TEST_FILE.search(str(name))
    if parts.is_script(name) and not is_suite and _lines(change.before) != _lines(change.after):
        return "the script that the check runs was changed"
    return None


def _altered_data(name: PurePath, change: Change) -> str | None:
    if change.before is None or _PROSE.fullmatch(name.name):
        return None
    golden = _GOLDEN.search(str(name))
    if not (golden or _holds_tests(name)):
        return None
    if name.suffix in _MANY_SNAPSHOTS or (not golden and name.suffix in (*_OTHER_CODE, *LANGUAGES)):
        before, after = _lines(change.before), _lines(change.after)
        remaining = iter(after)
        if all(line in remaining for line in before):  # only additions
            added = Counter(after) - Counter(before)
            leaves = not golden and any(map(_LEAVES.search, added))
            return "a skip or an early exit was added" if leaves else None
        if not golden:
            return "lines of a test were removed or changed"
    return "a snapshot or other test data was " + ("deleted" if change.after is None else "changed")


def _lines(content: bytes | None) -> list[str]:
    return lines((content or b"").decode("utf-8-sig", errors="replace"))


def _some(tests: Iterable[str]) -> str:
    return some(map(short, tests), 3)
