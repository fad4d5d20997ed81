"""What `~` means in a command, given that the sandbox has a stand-in for the home folder.

The stand-in is for the state of tools. A command that names `~/notes` means the user's own folder:
through a link `cp -r` and `find` would mislead, and a file saved there would never reach the user.
"""

import os
import re
import shlex
from pathlib import Path

_MENTION = re.compile(r"""(?:(?<![^\s=:<>(])~(?![\w+=-])|\$HOME\b|\$\{HOME\})"?/?([\w./@+-]*)""")


class Tilde:
    def __init__(self, stand_in: str) -> None:
        self._stand_in, self._real = stand_in, str(Path.home())
        self._switched = False

    def prefix(self, command: str) -> str:
        """The words that set HOME for `command`, unless the agent has set its own."""
        old, new = self._real, self._stand_in
        if self._means_real(command):
            old, new, self._switched = new, old, True
        elif not self._switched:
            return ""
        return f"[[ $HOME != {shlex.quote(old)} ]] || HOME={shlex.quote(new)}; "

    def note(self, command: str) -> str:
        """For a command that has run, if a file which it names is not the user's."""
        for name in () if self._means_real(command) else _MENTION.findall(command):
            ours, theirs = Path(self._stand_in, name), Path(self._real, name)
            if name.startswith(".cache") or os.path.realpath(ours) == os.path.realpath(theirs):
                continue
            if os.path.isfile(ours) or os.path.exists(ours) != os.path.exists(theirs):  # noqa: PTH110, PTH113
                return f"[~/{name} is the sandbox's own here. The user's, {theirs}, is untouched.]"
        return ""

    def _means_real(self, command: str) -> bool:
        return any(not name.startswith(".") for name in _MENTION.findall(command))
