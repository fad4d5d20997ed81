"""Keeps files that are closed to reading out of what git shows of its history.

The sandbox cannot, as git's objects must stay readable. So git is told that the files are binary.
"""

import hashlib
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from outrider.base.atomic import replace_file
from outrider.workspace.sandbox.policy import Unreadable


def git_attributes(rules: Sequence[Unreadable]) -> str:
    # The last line that matches wins, and one rule's exception must not lift another rule.
    ours = sorted((rule.attributes for rule in rules), key=lambda lines: "!diff" not in lines)
    return "\n".join(ours)


def git_options(rules: Sequence[Unreadable], scratch: Path) -> dict[str, str]:
    """For macOS, which has no guard to hand git the lines. A `.gitattributes` outranks this."""
    text = b"\n".join([_their_attributes(), os.fsencode(git_attributes(rules))])
    file = scratch / f".gitattributes-{hashlib.sha256(text).hexdigest()[:12]}"
    replace_file(file, text)
    quoted = str(file).replace("'", r"'\''")
    return {"GIT_CONFIG_PARAMETERS": f"'core.attributesFile={quoted}'"}


def _their_attributes() -> bytes:
    """Git reads one such file, so the user's own becomes a part of ours.

    It is looked up in Outrider's environment: an agent could point its own at a closed file.
    """
    asking = ["git", "config", "--global", "--includes", "--path", "core.attributesFile"]
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/attributes")
    with suppress(OSError):
        named = subprocess.run(asking, cwd="/", capture_output=True, check=False).stdout
        return Path(os.fsdecode(named.rstrip(b"\n")) or usual).read_bytes()
    return b""
