"""Which changes to git's settings ordinary work makes, none of which can run anything."""

import re

_FREE = re.compile(
    r"branch\..+\.(?:remote|pushremote|merge|rebase|description|vscode-merge-base)"
    r"|branch\.(?:autosetup\w+|sort)|(?:user|author|committer)\.(?:name|email)|(?:advice|color)\..+"
    r"|core\.(?:filemode|ignorecase|symlinks|autocrlf|safecrlf|eol|quotepath|longpaths|whitespace"
    r"|precomposeunicode|sparsecheckout\w*)|index\.sparse|init\.defaultbranch|commit\.gpgsign"
    r"|pull\.(?:rebase|ff)|push\.(?:autosetupremote|followtags)|fetch\.prune|rerere\.\w+"
    r"|merge\.(?:ff|conflictstyle|renamelimit)|rebase\.(?:autostash|autosquash|updaterefs)"
    r"|diff\.(?:algorithm|renames|renamelimit)|(?:gc|maintenance)\.auto|blame\.ignorerevsfile"
    r"|remote\..+\.(?:fetch|tagopt)|remote\.pushdefault"
)
# Once set, these say what the repository is, or where the user's next push goes.
_ADDED = re.compile(
    r"core\.(?:repositoryformatversion|bare|logallrefupdates)|push\.default"
    r"|extensions\.(?:objectformat|refstorage|worktreeconfig|relativeworktrees)"
    r"|remote\..+\.(?:url|promisor|partialclonefilter)|submodule\.(?:active|.+\.(?:url|active))"
    r"|lfs\.(?:repositoryformatversion|.+\.access)"
)
_DROPPED = re.compile(r"(?:submodule|remote)\..+|core\.worktree")
_HELPER = re.compile(r"\A-|\A[\w+.-]+::")  # an address that names a program
_SECTION = re.compile(r'\[([A-Za-z]+)(?: "([^"\\\0\r]+)")?\]')
_ENTRY = re.compile(r'\t([A-Za-z][A-Za-z\d-]*) = (?:([^\s"\\\0#;][^"\\\0\r#;]*)|"([^"\\\0\r]*)")')

Settings = dict[str, list[str]]


def listed(listing: list[str]) -> Settings:
    """The entries that `git config --list -z` prints."""
    settings: Settings = {}
    for entry in listing:
        key, _, value = entry.partition("\n")
        settings.setdefault(key, []).append(value)
    return settings


def written(text: str) -> Settings:
    """Without git: the lines as git itself writes them. All others go under the key ""."""
    settings: Settings = {}
    section, continued = "", False
    for line in text.split("\n"):
        if not continued and (header := _SECTION.fullmatch(line)):
            section = header[1].lower() + (f".{header[2]}" if header[2] else "")
        elif not continued and section and (entry := _ENTRY.fullmatch(line)):
            key = f"{section}.{entry[1].lower()}"
            settings.setdefault(key, []).append(entry[2] or entry[3])
        elif line or continued:
            settings.setdefault("", []).append(f"{section}\n{line}")
            section = "" if "[" in line else section  # it may have opened another
        continued = line.rstrip("\r").endswith("\\")
    return settings


def refused(old: Settings, new: Settings, *, submodule: bool = False) -> list[str]:
    """The keys whose change is not one of those."""

    def is_fine(key: str) -> bool:
        if key not in new:
            return bool(_FREE.fullmatch(key) or _DROPPED.fullmatch(key))
        if any(map(_HELPER.search, new[key])):
            return False
        added = _ADDED.fullmatch(key) or (submodule and key == "core.worktree")
        return bool(_FREE.fullmatch(key) or (added and key not in old))

    return [k for k in old | new if old.get(k) != new.get(k) and not is_fine(k)]
