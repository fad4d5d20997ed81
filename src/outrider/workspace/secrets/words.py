"""Whether a password that is one short word can be hidden everywhere without ruining the source."""

import re
import subprocess

from outrider.base.ripgrep import program

# What people leave in place, and what every tool prints.
_USUAL = """
    password passwd pass secret secrets token changeme changeit default example sample dummy fake
    placeholder redacted todo unset empty admin root user guest test tests testing demo local
    localhost develop development production staging docker postgres postgresql mysql mariadb mongo
    mongodb redis rabbitmq elastic minio minioadmin python node error failed passed required
"""
_CREDENTIAL = re.compile(rb"(?i)pass|pwd|secret|token|://")
_NO_SOURCE = (".git", ".env*", "*.env", "*.log", "node_modules", "site-packages")
_SECONDS = 2


def is_ordinary(word: str, root: str | None) -> bool:
    """It is a well-known default, or the files in `root` use it for something else."""
    if len(word) < (6 if word.isdigit() else 4) or word.lower() in _USUAL.split():
        return True
    if root is None:
        return False
    left_out = (part for name in _NO_SOURCE for part in ("-g", f"!{name}"))
    search = ["--no-config", "--no-require-git", "-I", "-m3", "--max-filesize=1M", *left_out]
    pattern = rf"(^|[^A-Za-z0-9]){re.escape(word)}($|[^A-Za-z0-9])"
    try:  # the pattern stays out of the process list
        lines = subprocess.run(
            [program(), *search, "-f", "-", "."],
            input=pattern.encode(errors="replace"),
            capture_output=True,
            cwd=root,
            timeout=_SECONDS,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as slow:
        lines = slow.stdout or b""
    alone = word.encode(errors="replace")  # as in a file to which a command has written it
    return any(
        line.strip() != alone and not _CREDENTIAL.search(line) for line in lines.splitlines()
    )
