"""Tell from a command whether the model asked to see its output, or only to learn the outcome."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from pathlib import Path, PurePath

from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import program, runner

_FILTERS = {"grep", "egrep", "fgrep", "rg", "ag", "jq", "yq"}  # they pick what is wanted
_VIEWERS = _FILTERS | {
    *("sed", "awk", "iconv", "strings", "column", "paste", "comm", "tr", "json.tool"),
    *("cat", "bat", "tac", "nl", "head", "tail", "less", "more", "zcat", "cut", "sort", "uniq"),
    *("ls", "tree", "find", "fd", "du", "wc", "stat", "diff", "xxd", "od", "hexdump", "man"),
}
_GIT_VIEWERS = {
    *("diff", "show", "log", "blame", "grep", "status", "branch", "tag", "reflog", "shortlog"),
    *("ls-files", "ls-tree", "cat-file", "range-diff"),
}
_QUIET = {"cd", "pushd", "popd", "echo", "printf", "pwd", "export", "set", "true", "test", "["}
_QUIET |= {":", "sleep", "mkdir", "touch", "cp", "mv", "rm"}
_GIT = re.compile(r"(?:-[Cc] \S+ |-\S+ )*(\S*)")
# Programs that report on their work. Test runners are known from `shell.runners`.
_WORKERS = re.compile(
    r"g?make|cmake|ninja|meson|bazel(?:isk)?|configure|mvnw?|gradlew?|ant|sbt|msbuild|xcodebuild"
    r"|(?:\S+-)?(?:cc|gcc|g\+\+|c\+\+|clang(?:\+\+|-tidy)?)(?:-\d+)?|rustc|javac|kotlinc|swiftc"
    r"|(?:vue-)?tsc|webpack|rollup|esbuild|vite|prettier|biome|rubocop|phpstan|pre-commit"
    r"|mypy|(?:based)?pyright|ruff|flake8|black|isort|\w*lint|\w+check|apt(?:-get)?"
)
# What a subcommand or a script is called if it does such work: `pip install`, `./build.sh`.
# Not `check` or `verify`, which is what models call the scripts that they write to look at things.
_WORK = re.compile(
    r"(?:^|[-_:.])(?:tests?|specs?|e2e|(?:re)?build|compile|(?:un|re)?install|setup|bootstrap"
    r"|lint|typecheck|ci)(?:$|[-_:.])"
)
_MANAGERS = re.compile(
    r"pip[\d.x]*|uv|poetry|pdm|pipenv|conda|(?:micro)?mamba|npm|pnpm|yarn|bun|deno|cargo|go|dotnet"
    r"|bundle|gem|rake|composer|mix|swift|zig|docker|podman|brew|dnf|git|next|ng|just|task"
)
_UPKEEP = {
    *("i", "add", "remove", "sync", "lock", "update", "upgrade", "restore", "get", "mod", "fetch"),
    *("download", "create", "clone", "pull", "push", "publish"),
    *("clippy", "vet", "check", "compose"),
}


def asks_to_see(command: str) -> bool:
    """True for files, diffs, listings and matches, as long as nothing else is run beside them."""
    loud = [stages for stages in _pipelines(command) if stages[0] not in _QUIET]
    return bool(loud) and all(s[0] in _VIEWERS or _FILTERS.intersection(s) for s in loud)


def shows_more(command: str) -> bool:
    """True if some part of it prints files, diffs, listings or matches."""
    return any(stages[0] in _VIEWERS for stages in _pipelines(command))


def does_work(command: str) -> bool:
    """True if any part of it tests, builds, installs or lints, so that its output is a log."""
    return any(_is_work(call.words) for call in calls(command, Path("/")))


def _is_work(words: Sequence[str]) -> bool:
    if runner(words):
        return True
    name, *rest = program(words) or [""]
    name, own = PurePath(name).name, takewhile(lambda word: word != "--", rest)
    operands = [word for word in own if word[:1] not in ("-", "+")]
    if name in _QUIET or name in _VIEWERS:
        return False
    if name in ("node", "tsx") and operands and not {"-e", "-p", "--eval"}.intersection(rest):
        name = PurePath(operands[0]).name
    if _MANAGERS.fullmatch(name):
        task, following = [*(operands or ["install"]), ""][:2]  # `yarn` alone installs
        task = following if task in ("run", "pip", "exec") else task
        return task in _UPKEEP or bool(_WORK.search(task) or _WORKERS.fullmatch(task))
    return bool(_WORKERS.fullmatch(name) or _WORK.search(name))


def sets_own_limit(command: str) -> bool:
    last = [stage for stages in _pipelines(command)[-1:] for stage in stages[1:]]
    return last[-1:] in (["head"], ["tail"])


def _pipelines(command: str) -> list[list[str]]:
    """The program of each stage, for the pipelines whose output is shown."""
    pipelines: list[list[str]] = []
    for call in calls(command, Path("/")):
        if not call.captured:
            if not (call.piped and pipelines):
                pipelines.append([])
            pipelines[-1].append(_stage(call.words))
    return pipelines


def _stage(words: Sequence[str]) -> str:
    if words[0] in ("sudo", "xargs"):
        words = list(dropwhile(lambda word: word[:1] in "-{0123456789", words[1:]))
    name, *rest = program(words) or [""]
    name = PurePath(name).name
    subcommand = _GIT.match(" ".join(rest)) if name == "git" else None
    if name in _FILTERS and any(re.fullmatch(r"-[a-zA-Z]*v[a-zA-Z]*", flag) for flag in rest):
        return "sed"  # it only drops lines, and the rest is as noisy as before
    return "cat" if (subcommand and subcommand[1] in _GIT_VIEWERS) or "--help" in rest else name
