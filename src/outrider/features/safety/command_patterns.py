"""Matching the commands of a shell line against patterns such as `git push --force`."""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from pathlib import Path, PurePath

import msgspec

from outrider.workspace.shell.line import SHELLS, Invocation, parse
from outrider.workspace.shell.runners import program

# Programs that run some of their arguments as a command. Which ones is not worked out.
_WRAPPERS = frozenset(
    "sudo doas su xargs find parallel watch setsid nohup command builtin exec time flock chroot "  # noqa: SIM905
    "ionice taskset strace busybox unbuffer script dotenv direnv mise corepack coproc".split()
)
_COMPUTED = re.compile(r"[$`*?]|\{.*,.*\}")
_MAX_NESTING, _MAX_WRAPPED = 5, 30


class ParsedCommand(msgspec.Struct):
    call: Invocation
    forms: list[list[str]]  # as written, and as each program that it may start would see it

    @property
    def text(self) -> str:
        return shlex.join(self.forms[0])


class ParsedLine(msgspec.Struct):
    found: list[ParsedCommand] = []
    read: list[Path] = []  # by redirection
    written: list[Path] = []
    doubt: str = ""  # why the line may run something else besides


def commands(line: str, cwd: Path, depth: int = 0, into: ParsedLine | None = None) -> ParsedLine:
    result, parsed = into or ParsedLine(), parse(line, cwd)
    result.read += parsed.read
    result.written += parsed.written
    if not parsed.whole or depth > _MAX_NESTING:
        result.doubt = "the line cannot be parsed"
    for call in parsed.calls if depth <= _MAX_NESTING else ():
        forms = list(_forms(call))
        result.found.append(ParsedCommand(call, forms))
        if _COMPUTED.search(PurePath(call.words[0]).name):
            result.doubt = f"the program {call.words[0][:60]} is known only when it runs"
        for name, *rest in forms:
            if (script := _script(name, rest)) is not None:
                commands(script, call.cwd or cwd, depth + 1, result)
            elif name in SHELLS and not any(w[:1] != "-" or w == "--version" for w in rest):
                result.doubt = f"{name} takes its commands from its input"
    return result


def _forms(call: Invocation) -> Iterator[list[str]]:
    words, launchers = call.words, call.launchers
    starts = [0, *range(1, len(launchers) + 1)]
    if PurePath(words[0]).name in _WRAPPERS:
        starts += range(len(launchers) + 1, len(launchers) + min(len(words), _MAX_WRAPPED))
    whole = [*launchers, *words]
    for start in starts:
        for form in dict.fromkeys((tuple(whole[start:]), tuple(program(whole[start:])))):
            if form:
                yield [PurePath(form[0]).name, *form[1:]]


def _script(name: str, arguments: Sequence[str]) -> str | None:
    """Text that the program runs as a line of its own."""
    if name in ("eval", "watch"):
        return " ".join(word for word in arguments if name == "eval" or not word.startswith("-"))
    if name in ("trap", "alias") and arguments:
        return arguments[0].partition("=")[2] if name == "alias" else arguments[0]
    flags = (n for n, word in enumerate(arguments[:-1]) if re.fullmatch(r"-\w*c\w*", word))
    flag = next(flags, None) if name in (*SHELLS, "su", "script", "flock") else None
    return None if flag is None else arguments[flag + 1]


def spells(pattern: str, words: Sequence[str]) -> bool:
    """The command begins with the pattern, word for word. `*` is any text."""
    return bool(_regex(pattern).fullmatch(" ".join(words)))


def means(pattern: str, words: Sequence[str]) -> bool:
    """Like `spells`, but options may stand anywhere, and others between the pattern's words."""
    name, *wanted = split(pattern)
    if name != words[0] and not ("*" in name and words[0].startswith(name.partition("*")[0])):
        return False  # as nearly always, and without compiling the pattern
    if spells(pattern, words):
        return True
    if not fnmatchcase(words[0], name):
        return False
    options = [word for word in wanted if word.startswith("-")]
    operands = [word for word in wanted if word not in options]
    return all(_has(option, words) for option in options) and _lead(operands, words[1:])


def may_mean(pattern: str, words: Sequence[str]) -> bool:
    """As `git $ACTION` may mean `git push`."""
    name, *wanted = split(pattern)
    hidden = len(words) > 1 and words[1].startswith(("$", "`"))
    return hidden and bool(wanted) and words[0] == name and not wanted[0].startswith(("-", "*"))


def _has(option: str, words: Sequence[str]) -> bool:
    if re.fullmatch(r"-[A-Za-z]+", option):  # -rf is also -fr, and -r -f
        letters = "".join(word[1:] for word in words if re.fullmatch(r"-[A-Za-z]+", word))
        return set(option[1:]) <= set(letters)
    return any(fnmatchcase(given, option) for w in words for given in (w, w.partition("=")[0]))


def _lead(operands: Sequence[str], words: Sequence[str]) -> bool:
    """Whether these come first. A word after an option may be its value, and is passed over."""
    left, anywhere, after_option = list(operands), False, False
    for word in words:
        while left and left[0] == "*":
            del left[0]
            anywhere = True
        if left and fnmatchcase(word, left[0]):
            del left[0]
            anywhere = False
        elif left and not (anywhere or after_option or word.startswith(("-", "+"))):
            return False
        after_option = word.startswith("-") and "=" not in word
    return set(left) <= {"*"}


@lru_cache(maxsize=1024)
def split(pattern: str) -> tuple[str, ...]:
    pattern = pattern.strip().removesuffix(":*")  # as other tools write "and any arguments"
    try:
        name, *rest = shlex.split(pattern) or [""]
    except ValueError:
        name, *rest = pattern.split()
    return (PurePath(name).name, *rest)


@lru_cache(maxsize=1024)
def _regex(pattern: str) -> re.Pattern[str]:
    text = re.sub(r"[?\[]", r"[\g<0>]", " ".join(split(pattern)).removesuffix(" *"))
    return re.compile(f"{translate(text)}|{translate(f'{text} *')}")
