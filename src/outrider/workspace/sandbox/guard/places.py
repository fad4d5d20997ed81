"""Which entries of a shared folder belong to the sandbox, although the folder itself is closed.

In /tmp, those that its commands made. In the `.git` of a linked worktree, those that git needs.
"""

import os
import stat
import struct

from .seccomp import libc

TMP = "/tmp"
_GIT_NAMES = ("packed-refs", "shallow", "rr-cache", "gc.pid", "gc.log", "config.lock")
_ADD_RULE, _READ = 445, 1 << 2
_SPARE_FILES, _SPARE_FOLDERS = 64, 16


class Places:
    def __init__(
        self, opened: list[str], ledger: str | None, git: str | None, scratch: str | None
    ) -> None:
        """`ledger` is a folder that notes, for every shell of a project, what it made in /tmp."""
        self.opened = tuple(f"{folder.rstrip('/')}/" for folder in opened)
        self.shared = tuple(f"{folder}/" for folder in (git, ledger and TMP) if folder)
        self.git, self._ledger, self._scratch = git, ledger, scratch
        self._files: list[int] = []
        self._folders: list[str] = []

    def writable(self, path: str) -> bool:
        return f"{path}/".startswith(self.opened) or self.ours(path)

    def ours(self, path: str) -> bool:
        """Whether `path`, which holds no link, lies in an entry that is ours or is not taken."""
        if self.git and path.startswith(tuple(f"{self.git}/{name}" for name in _GIT_NAMES)):
            return True
        if not (self._ledger and path.startswith(f"{TMP}/")):
            return False
        name = path.split("/")[2]
        try:
            entry = os.lstat(f"{TMP}/{name}")
        except FileNotFoundError:
            return True
        note = f"{self._ledger}/{name}"
        return os.path.islink(note) and os.readlink(note) == str(entry.st_ino)

    def note(self, path: str) -> None:
        """`path` has just been made or removed."""
        folder, _, name = path.rpartition("/")
        if folder == TMP and self._ledger:
            if os.path.islink(note := f"{self._ledger}/{name}"):
                os.unlink(note)
            if os.path.lexists(path):
                os.symlink(str(os.lstat(path).st_ino), note)

    def tell(self, kind: str, path: str) -> None:
        """Notes a refusal for the owner. Making a link follows none that a command left there."""
        try:
            if self._scratch:
                os.symlink(path, f"{self._scratch}/.refused-{kind}")
        except OSError:
            pass  # an earlier one is waiting

    def keep_spares(self, ruleset: int, scratch: str) -> None:
        """For when something in /tmp is closed to reading, such as a home folder kept there.

        Landlock can then grant no reading in /tmp as a whole, and takes no new rule once it is in
        force. But a rule follows its file, so new entries are made of spares that have one.
        """
        stock = f"{scratch}/.spare"
        os.makedirs(stock, exist_ok=True)
        for number in range(_SPARE_FOLDERS):
            self._folders.append(f"{stock}/{os.getpid()}-{number}")
            os.makedirs(self._folders[-1], exist_ok=True)
            folder = os.open(self._folders[-1], os.O_PATH | os.O_NOFOLLOW)
            libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", _READ, folder), 0)
            os.close(folder)
        for _ in range(_SPARE_FILES):
            self._files.append(os.open(TMP, os.O_TMPFILE | os.O_WRONLY))
            libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", _READ, self._files[-1]), 0)

    def from_spare(self, path: str, folder: int, mode: int, *, is_folder: bool) -> bool:
        """Make `path`, which lies in `folder`, of a spare. False if it must be made as usual."""
        parent, _, name = path.rpartition("/")
        if parent != TMP or not (self._folders if is_folder else self._files):
            return False
        if is_folder:
            spare = os.fsencode(self._folders.pop())
            if libc.renameat2(-1, spare, folder, os.fsencode(name), 1) != 0:  # 1: replace nothing
                return False
            if stat.S_ISDIR(os.lstat(path).st_mode):  # commands can reach the stock
                os.chmod(path, mode)
        else:
            file = self._files.pop()
            try:
                os.fchmod(file, mode)
                os.link(f"/proc/self/fd/{file}", name, dst_dir_fd=folder, follow_symlinks=True)
            finally:
                os.close(file)
        return True
