"""How the programs that wait for trust are put to the user."""

import os
from collections.abc import Iterable
from itertools import groupby

from outrider.base.phrases import some
from outrider.config.setup.trust import Program, Trust
from outrider.workspace.redact import redact

QUESTION = (
    "Trust this project's hooks and MCP servers? Hooks run in the sandbox, unless marked. "
    "Servers run outside it, with your rights. Trust lasts until they change."
)
MAX_SCRIPTS = 8


def described(trust: Trust, programs: Iterable[Program]) -> str:
    """In full: whatever is cut could hide a command."""
    lines = []
    for path, group in groupby(sorted(programs, key=lambda p: p.path), key=lambda p: p.path):
        lines.append(str(path))
        for program in group:
            # Values may be keys. A command is shown whole, or a repository could hide it as one.
            command, *values = program.shown.split("\n  with ")
            lines.append("  " + "\n    with ".join([command, *map(redact, values)]))
            folder = trust.folder(program)
            if scripts := [os.path.relpath(script, folder) for script in trust.scripts(program)]:
                lines.append(f"    including {some(scripts, MAX_SCRIPTS)}")
    return "\n".join(lines).encode(errors="replace").decode()
