"""Which changes to git's settings ordinary work makes, none of which can run anything."""

import re

_ADDED = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf"
    r"|precomposeunicode|sparsecheckout\w*)|index\.sparse|user\.(?:name|email)"
    r"|extensions\.(?:objectformat|refstorage|worktreeconfig|relativeworktrees)"
    r"|remote\..+\.(?:url|fetch|tagopt)|submodule\.(?:active|.+\.(?:url|active))"
    r"|lfs\.(?:repositoryformatversion|.+\.access)|pull\.(?:rebase|ff)|rerere\.enabled"
)
_FREE = re.compile(r"branch\..+\.(?:remote|merge|rebase|description|vscode-merge-base)")
_DROPPED = re.compile(r"submodule\..+|core\.worktree")  # by `git submodule deinit`
_HELPER = re.compile(r"\A-|\A[\w+.-]+::")  # an address that names a program

Settings = dict[str, list[str]]


def parse(listing: list[str]) -> Settings:
    """The entries that `git config --list -z` prints."""
    settings: Settings = {}
    for entry in listing:
        key, _, value = entry.partition("\n")
        settings.setdefault(key, []).append(value)
    return settings


def refused(old: Settings, new: Settings, *, submodule: bool) -> list[str]:
    """The keys whose change is not one of those."""

    def is_fine(key: str) -> bool:
        if key not in new:
            return bool(_FREE.fullmatch(key) or _DROPPED.fullmatch(key))
        if any(map(_HELPER.search, new[key])):
            return False
        added = _ADDED.fullmatch(key) or (submodule and key == "core.worktree")
        return bool(_FREE.fullmatch(key) or (added and key not in old))

    return [k for k in old | new if old.get(k) != new.get(k) and not is_fine(k)]
