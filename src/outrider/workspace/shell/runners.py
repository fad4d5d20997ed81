"""The usual test runners, the programs that launch them, and what their arguments mean."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import msgspec

_UV = (
    "--with --with-requirements --with-editable --python -p --project --directory --package "
    "--extra --group --only-group --env-file --from --index"
)
# Programs that run the rest of the line, each with its options that take a value.
_LAUNCHERS = {
    "uv run": _UV,
    "uv tool run": _UV,
    "uvx": _UV,
    "poetry run": "",
    "pipenv run": "",
    "pipx run": "--spec",
    "pdm run": "-p",
    "hatch run": "",
    "rye run": "",
    "pixi run": "-e --environment",
    "conda run": "-n --name -p --prefix",
    "micromamba run": "-n --name -p --prefix",
    "bundle exec": "",
    "npx": "-p --package",
    "bunx": "",
    "npm exec": "-w --workspace",
    "pnpm exec": "",
    "pnpm dlx": "",
    "yarn exec": "",
    "cross-env": "",
    "c8": "-r --reporter",
    "nyc": "-r --reporter",
    "env": "-u --unset",
    "timeout": "-k --kill-after -s --signal",
    "time": "-f",
    "nice": "-n",
    "stdbuf": "",
    "xvfb-run": "-s -n",
}

# Each pattern matches the start of a command; `part` names a part of the suite.
_OPTIONS = r"(?: [-+]\S+(?: (?!test\b|run\b)[^-+\s]\S*)??)*?"
_SCRIPT = r"tests?(?P<part>[:_-]\S+)?"
_RUNNERS = {
    "pytest": r"py\.?test(?:-?3)?",
    "unittest": r"unittest(?: discover)?",
    "doctest": r"doctest",
    "django": r"(?:manage\.py|django-admin|django) test",
    "tox": r"tox(?: run| r| p)?(?! (?:list|l|config|c|devenv|exec)\b)",
    "nox": r"nox",
    "hatch": r"hatch test",
    "nose": r"nose2|nosetests",
    "npm": rf"(?:npm|pnpm|yarn|turbo){_OPTIONS}(?: workspace \S+)?(?: run(?:-script)?)?{_OPTIONS}"
    rf" (?:t|{_SCRIPT})",
    "bun": rf"bun (?:test|run {_SCRIPT})",
    "deno": r"deno (?:task )?test",
    "node": r"(?:node|tsx)(?: \S+)*? --test",
    "jest": r"jest|react-scripts test",
    "vitest": r"vitest(?: run)?(?! (?:watch|dev|list|init|bench)\b)",
    "mocha": r"mocha",
    "ava": r"ava",
    "tap": r"tap(?: run)?",
    "tape": r"tape",
    "jasmine": r"jasmine(?! init)",
    "angular": r"ng test(?= .*--(?:watch=false|no-watch))",
    "nx": r"nx (?:test|(?:run-many|affected) (?:-t |--targets?=)test)",
    "playwright": r"playwright test",
    "cypress": r"cypress run",
    "cargo": rf"cargo{_OPTIONS} (?:test|t|nextest run)",
    "go": rf"go{_OPTIONS} test|gotestsum",
    "maven": r"mvnw?(?: (?!deploy|install)\S+)*? (?:test|verify)(?!.* (?:deploy|install)\b)",
    "gradle": r"gradlew?(?: \S+)*?(?<! -x) (?P<part>\S+:)?(?:test(?:\w*Test)?|check)",
    "sbt": r"sbt(?: clean)? test(?:Only(?:_\S+)?)?",
    "lein": r"lein test",
    "dotnet": r"dotnet test",
    "rspec": r"rspec",
    "rake": r"(?:rake|rails) (?:test|spec)(?P<part>:\S+)?",
    "prove": r"prove",
    "phpunit": r"phpunit|pest|artisan test|composer(?: run)? test",
    "mix": r"mix test",
    "swift": r"swift test",
    "xcode": r"xcodebuild(?: \S+)*? test",
    "dune": r"dune (?:run)?test",
    "gleam": r"gleam test",
    "forge": r"forge test",
    "dart": r"(?:dart|flutter) test",
    "haskell": r"(?:cabal|stack) test",
    "zig": r"zig (?:build )?test",
    "bazel": r"bazel(?:isk)? test",
    "ctest": r"ctest|meson test",
    "bats": r"bats",
    # Not with a second target, which might do anything.
    "make": rf"(?:g?make|just|task|ninja|mise(?: run)?){_OPTIONS} (?:check|{_SCRIPT})"
    r"(?!.* [a-z][\w:-]*(?: |$))",
    "script": r"(?:run[_-]?)?tests?\.sh|run[_-]?tests?(?:\.py|\.js)?",
    "file": r"(?:\w+_test|test_\w+|tests)\.(?:py|rb)|node \S*\btest\.[cm]?js",
}
# Nothing else on a line is worth parsing for.
HINT = re.compile(
    r"test|spec|check|verify|phpunit"
    r"|\b(?:[tn]ox|nose2|jest|mocha|ava|tape?|jasmine|cypress|pest|bats|prove| t)\b"
)

# Arguments with which a runner tests nothing, never ends, or rewrites what it compares against.
_NO_VERDICT = (
    r"-h|--?help|--version|--co|--collect-?only|--(?:fixtures|markers|setup-(?:only|plan))"
    r"|--?list(?:-?[tT]ests)?(?:=.*)?|--show-?[cC]onfig|--dry-run|--no-run|--notest|--init"
    r"|--watch(?:All|-all|-path)?(?:=(?!false).*)?|--looponfail|--continuous|--ui|--pdb"
    r"|--?update(?:-?(?:[sS]napshots?|golden))?(?:=.*)?|--(?:snapshot-update|force-regen|bless)"
    r"|--test-update-snapshots|--regen-all|--inline-snapshot=.*(?:fix|create|update|review).*"
    r"|-D(?:skipTests|maven\.test\.skip)(?:=true)?|--if-present"
)
_NO_VERDICT_FOR = {
    "pytest": "-V -f",
    "tox": "-l -a",
    "nox": "-l",
    "npm": "-u",
    "bun": "-u",
    "jest": "-u -v",
    "vitest": "-u -w -v",
    "mocha": "-w -V",
    "ava": "-u -w",
    "playwright": "-u",
    "go": "-c -n",
    "gradle": "-t -m",
    "ctest": "-N",
    "make": "-n --just-print -i --ignore-errors -t -q",
}
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py")


class Runner(msgspec.Struct, frozen=True):
    name: str
    part: str  # `:unit` in `npm run test:unit`
    arguments: tuple[str, ...]
    gives_verdict: bool


def launcher_length(words: Sequence[str]) -> int:
    """How many leading words only launch the real program, as `timeout 60 uv run` does."""
    index = 0
    while index < len(words):
        head = [PurePath(words[index]).name, *words[index + 1 : index + 3]]
        name = next((n for size in (3, 2, 1) if (n := " ".join(head[:size])) in _LAUNCHERS), None)
        if name is None:
            break
        index += name.count(" ") + 1
        while index < len(words) and re.match(r"-(?!m$)|\w+=", words[index]):
            index += 2 if words[index] in _LAUNCHERS[name].split() else 1
        index += name == "timeout"  # its duration
    return min(index, len(words))


def program(words: Sequence[str]) -> Sequence[str]:
    """Without the interpreter: `python -m pytest` is `pytest` and `bash t.sh` is `t.sh`."""
    while words:
        name, rest = PurePath(words[0]).name, words[1:]
        if name == "coverage" and rest and rest[0] == "run":
            rest = rest[1:]
        elif name == "-m" and rest:  # as in `uv run -m pytest`
            rest = words
        elif not (_PYTHON.fullmatch(name) or name in ("bash", "sh", "zsh", "php", "ruby")):
            break
        while rest and rest[0].startswith("-") and rest[0] not in ("-m", "-c"):
            rest = rest[2 if rest[0] in ("-W", "-X", "--source") else 1 :]
        words = rest[1:] if rest and rest[0] == "-m" else rest
    return words


def runner(words: Sequence[str], launched: bool = False) -> Runner | None:
    """The test runner that these words call, launchers already removed."""
    words = program(words)
    if not words:
        return None
    if not launched and words[0] in ("yarn", "pnpm") and (direct := runner(words[1:], True)):
        return direct
    first = PurePath(words[0]).name
    if re.search(r"(?:^|/)(?:scripts?|bin)/test$", words[0]) and not words[0].startswith("/"):
        first = "test.sh"
    line = " ".join(re.sub(r"\s", "_", word) for word in (first, *words[1:200]))
    for name, pattern in _RUNNERS.items():
        if match := re.match(rf"(?:{pattern})(?= |$)", line):
            part = match.groupdict().get("part") or ""
            refused = _NO_VERDICT_FOR.get(name, "").split()
            gives_verdict = not re.search(r"watch|update|:ui|debug", part) and not any(
                word in refused or re.fullmatch(_NO_VERDICT, word) for word in words[1:]
            )
            end = match[0].count(" ")
            early = [words[i] for i in range(1, end) if "-" in (words[i][:1], words[i - 1][:1])]
            return Runner(name, part, (*early, *words[end + 1 :]), gives_verdict)
    return None
