"""Finding the files in which a project keeps its secrets, and noticing when they change."""

import codecs
import os
import re
import stat
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from outrider.base.paths import git_root
from outrider.workspace.secrets.values import RANDOM, Secret, in_urls
from outrider.workspace.secrets.vault import Vault

MAX_BYTES = 4 * 2**20
MAX_FOLDERS = 20_000  # nearest first; a file further away is found when a call names it
MAX_WORDS = 20  # each costs a search of the project; any more are hidden everywhere
NEAR_FOLDERS = 40  # these are looked at again around every call

_DATA = r"(?:json|ya?ml|toml|ini|properties|txt|cfg|conf)"
# Files that are there to hold secrets...
_OF_SECRETS = (
    rf"\.env(?:[._-].*)?|.+\.env|\.envrc|\.dev\.vars(?:\..+)?|\.secrets|.+\.secret|.+\.key"
    rf"|(?:.*[._-])?secrets?(?:\.[\w-]+)?\.{_DATA}"
)
# ...and files in which some values are.
_WITH_SECRETS = (
    r"\.npmrc|\.yarnrc\.yml|\.pypirc|[._]netrc|\.pgpass|\.git-credentials|\.my\.cnf|\.mcp\.json"
    rf"|(?:.*[._-])?credentials(?:\.{_DATA})?|auth\.json|token\.json|kubeconfig|database\.yml"
    r"|.*(?:service[_-]?account|client_secret|adminsdk).*\.json|local\.settings\.json"
    r"|(?:local|gradle|keystore)\.properties|.+\.tfvars(?:\.json)?|.+\.tfstate(?:\.backup)?"
    r"|(?:docker-)?compose\.override\.ya?ml|.+\.(?:pem|p8)|id_(?:rsa|dsa|ecdsa|ed25519)"
)
_NAME = f"(?i){_OF_SECRETS}|{_WITH_SECRETS}"  # compiled when first needed, which takes a while
_HINT = re.compile(  # far quicker than `_NAME`, which it never contradicts
    r"env|vars|secret|key|rc\b|pgpass|credentials|\.cnf|\.json|database|\.properties|\.tfstate"
    r"|\.pem|\.p8|id_|kubeconfig|override",
    re.IGNORECASE,
)
_PUBLIC = re.compile(
    r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|defaults|schema)(?:$|\.)"
    r"|\.(?:[cm]?[jt]s|py|rb|go|md)$",
    re.IGNORECASE,
)
_FOLDERS = ("secrets", ".secrets")  # as for Docker: one value in each file
_SKIPPED = {".git", "node_modules", "site-packages", "__pycache__", ".tox", ".cache", ".gradle"}
_PATH = re.compile(r"[\w./~@+-]+")
_PASSWORDS = {  # in formats without names
    ".netrc": r"\bpassword\s+(\S+)",
    "_netrc": r"\bpassword\s+(\S+)",
    ".pgpass": r"(?m)^(?:[^:\n]*:){4}(\S+)",
}


def is_secret_file(path: PurePath) -> bool:
    """By its name alone."""
    return _is_secret(path.parent.name, path.name)


def _is_secret(folder: str, name: str) -> bool:
    if folder in _FOLDERS and re.fullmatch(rf"[\w-]+(?:\.{_DATA})?", name):
        return not _PUBLIC.search(name)
    return bool(_HINT.search(name) and re.fullmatch(_NAME, name) and not _PUBLIC.search(name))


def named_in(text: str) -> set[str]:
    """The words of a command or its output that are paths of secret files."""
    if not _HINT.search(text):
        return set()
    words = (word for word in set(_PATH.findall(text)) if len(word) < 1000 and _HINT.search(word))
    return {word for word in words if _is_secret(*["", *word.split("/")][-2:])}


class SecretFiles:
    """Puts into `vault` what the secret files in and around `root` hold."""

    def __init__(self, root: Path, vault: Vault) -> None:
        self._vault, self._lock = vault, threading.Lock()
        self._tops = list(dict.fromkeys(map(str, (root, git_root(root) or root))))
        self._folders: dict[str, tuple[int, list[str]]] = {}  # when each changed, and its own
        self._files: dict[str, object] = {}  # each with what shows whether it has changed
        self._judged: set[str] = set()

    def look(self, most: int = NEAR_FOLDERS, also: Iterable[Path] = ()) -> None:
        """At the files that are known, at `also`, and for new ones in the nearest folders."""
        with self._lock:
            pending = deque(self._tops)
            for _ in range(most):
                if not pending:
                    break
                pending += self._visit(pending.popleft())
            for path in also:
                if os.path.isfile(path):  # noqa: PTH113 - any text may be given as a name
                    self._files.setdefault(str(path), None)
            for name in self._files:
                self._read(name)

    def _visit(self, folder: str) -> list[str]:
        try:
            changed = os.stat(folder).st_ctime_ns  # noqa: PTH116 - twice as fast, and at every step
            if self._folders.get(folder, (None,))[0] != changed:
                self._folders[folder] = (changed, list(self._list(folder)))
        except OSError:
            return []
        return self._folders[folder][1]

    def _list(self, folder: str) -> Iterator[str]:
        own = folder.rpartition("/")[2]
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name == ".git":
                    self._files.setdefault(str(_git_settings(Path(entry.path))), None)
                elif not entry.is_dir(follow_symlinks=False):
                    if _is_secret(own, entry.name):
                        self._files.setdefault(entry.path, None)
                elif entry.name not in _SKIPPED and entry.path not in self._tops:
                    yield entry.path

    def _read(self, name: str) -> None:
        try:
            status = os.stat(name)  # noqa: PTH116
            stamp = (status.st_ino, status.st_ctime_ns, status.st_size)
            if stamp != self._files[name] and stat.S_ISREG(status.st_mode):
                self._files[name] = stamp
                secrets = held_by(Path(name), text := _text(Path(name)))
                self._vault.add(secrets)
                if weak := [secret for secret in secrets if secret.weak]:
                    self._vault.add(list(self._rare(weak, self._vault.hide(text))))
        except OSError:
            pass  # what cannot be read here cannot be read by an agent either

    def _rare(self, weak: list[Secret], shown: str) -> Iterator[Secret]:
        """Those that can be hidden everywhere. `shown` may have one as a user's name, say."""
        from outrider.workspace.secrets.words import is_ordinary

        public = re.sub(r"(?m)^\s*#.*", "", shown) + f" {self._tops[0]} {Path.home()}"
        for name, value, *_ in weak:
            if value not in self._judged and value not in re.split(r"[\W_]+", public):
                self._judged.add(value)
                if not is_ordinary(
                    value, self._tops[-1] if len(self._judged) <= MAX_WORDS else None
                ):
                    yield Secret(name, value)


def _git_settings(git: Path) -> Path:
    """Where the remotes' addresses are, for a submodule and a linked worktree too."""
    if git.is_file():
        git = git.parent / _text(git).removeprefix("gitdir:").strip().replace("\0", "")
    return (git.parent.parent if git.parent.name == "worktrees" else git) / "config"


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def held_by(path: Path, text: str) -> list[Secret]:
    """The secrets in a secret file, or in git's settings."""
    label = re.sub(r"[\s\[\]]", "_", path.name)
    if "\0" in text:
        return []
    if not is_secret_file(path):
        headers = re.findall(r"(?i)authorization: *\w+ +(\S{12,})", text)
        return [*in_urls(text, "GIT_REMOTE"), *(Secret("GIT_HEADER", key) for key in headers)]
    if path.name in _PASSWORDS:
        values = re.findall(_PASSWORDS[path.name], text)
        beside = r"password\s+|\w:"
        return [Secret(label, v) if len(v) > 8 else Secret(label, v, beside, True) for v in values]
    all_values = bool(re.fullmatch(_OF_SECRETS, path.name, re.I)) or path.parent.name in _FOLDERS
    if all_values and re.fullmatch(r"[^\s=:]{8,}=*", text.strip()) and "env" not in path.name:
        return [Secret(label, text.strip())]
    from outrider.workspace.secrets.assignments import found_in  # most projects never get here

    # What the template beside it gives too is published, unless it is a real key left there.
    templates = (
        path.with_name(f"{stem}.{kind}")
        for stem in {".env", path.name}
        for kind in ("example", "sample", "template")
    )
    public = "\n".join(
        _text(template) for template in templates if template.is_absolute() and template.is_file()
    )
    published = {secret.value for secret in found_in(public, all_values=True)}
    secrets = found_in(text, all_values=all_values and "-----BEGIN" not in text[:11])
    return [s for s in secrets if s.value not in published or RANDOM.search(s.value)]
