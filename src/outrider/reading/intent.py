"""Tell from a command whether the model asked to see its output, or only to learn the outcome."""

import re
from pathlib import PurePath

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
_QUIET |= {"for", "done", "fi", "sleep", "mkdir", "touch", "cp", "mv", "rm"}
_PREFIXES = {"env", "time", "command", "sudo", "xargs", "do", "if", "then", "else", "!"}
_PREFIXES |= {"timeout", "python", "python3"}
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\d*>&\d*|&>|(?<!\S)#[^\n]*""", re.DOTALL)
_GIT = re.compile(r"(?:-[Cc] \S+ |-\S+ )*(\S*)")


def asks_to_see(command: str) -> bool:
    """True for files, diffs, listings and matches, as long as nothing else is run beside them."""
    plain = _QUOTED.sub(lambda found: "_" if found[0][0] in "'\"" else " ", command[:20_000])
    pipelines = (
        [_program(stage) for stage in part.split("|")] for part in re.split(r"\|\||[;&\n]", plain)
    )
    loud = [stages for stages in pipelines if stages[0] and stages[0] not in _QUIET]
    return bool(loud) and all(s[0] in _VIEWERS or _FILTERS.intersection(s) for s in loud)


def sets_own_limit(command: str) -> bool:
    return re.search(r"\|\s*(head|tail)\b[^|;&]*$", command[-200:]) is not None


def _program(stage: str) -> str:
    words = stage.strip("(){} \t").split()
    for index, word in enumerate(words):
        if word in _PREFIXES or "=" in word or word[0] in "-0123456789":
            continue
        name, rest = PurePath(word).name, words[index + 1 :]
        subcommand = _GIT.match(" ".join(rest)) if name == "git" else None
        shows = (subcommand and subcommand[1] in _GIT_VIEWERS) or "--help" in rest
        if name in _FILTERS and any(re.fullmatch(r"-[a-zA-Z]*v[a-zA-Z]*", flag) for flag in rest):
            return "sed"  # it only drops lines, and the rest is as noisy as before
        return "cat" if shows else name
    return ""
