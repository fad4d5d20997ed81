"""Finding bash, and telling the programs it runs that nobody is at the keyboard."""

import shutil

from outrider.base.errors import ToolError, UsageError

UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # keeps the prepared message, as `git rebase --continue` needs
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PYTHONUNBUFFERED": "1",  # keeps stdout in order with stderr, and whole after a time-out
}


def bash(script: str) -> list[str]:
    """The command line that runs `script` without the user's start-up files."""
    program = shutil.which("bash") or shutil.which("/bin/bash")
    if program is None:
        raise UsageError("The shell needs bash, which is not on PATH. Install bash.")
    return [program, "--noprofile", "--norc", "-c", script, "bash"]


def field(text: str) -> bytes:
    """`text` as bash's `read -d ''` expects it."""
    if "\0" in text:
        raise ToolError(r"A command cannot hold a NUL character. Produce it with printf '\0'.")
    return text.encode(errors="surrogateescape") + b"\0"
