"""A git worktree on a branch of its own, in which the user's installed packages work."""

import asyncio
import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.base.paths import git_root
from outrider.workspace.borrowing import LENDER, Borrower
from outrider.workspace.redact import redact
from outrider.workspace.sandbox.git import shared_folder
from outrider.workspace.sandbox.policy import Policy, real
from outrider.workspace.snapshots.ignores import git_folder
from outrider.workspace.workspace import Workspace

PATIENCE = 300  # seconds
_DEPTH = 4  # of folders searched for installed packages


def place(cwd: Path, name: str) -> Path:
    """A name lies beside the repository, and a path where it says. Without either, a new name."""
    if (root := git_root(cwd)) is None:
        raise UsageError("--worktree needs a git repository. Leave it out, or run `git init`.")
    if "/" in name and (" " not in name or name.startswith(("/", "~", "./", "../"))):
        return real(cwd / os.path.expanduser(name))  # noqa: PTH111 (never raises)
    name = name or f"task-{os.urandom(2).hex()}"
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(
            f"{name[:60]!r} cannot name a worktree. Use letters, digits, - and _, or a path. "
            "Without a name, put --worktree after the task."
        )
    shared = shared_folder(root)
    main = shared.parent if shared and shared.name == ".git" else root
    return main.parent / f"{main.name}-worktrees" / name


async def make(workspace: Workspace, target: Path, policy: Policy, env: dict[str, str]) -> Path:
    """Make it, or use it again. Gives the folder in it that stands for the workspace's."""
    cwd = workspace.root
    root = git_root(cwd)
    assert root
    if policy.permission == "read-only":
        raise UsageError("A read-only session cannot make a worktree. Allow it to write.")
    if (target / ".git").is_file():
        if shared_folder(target) != shared_folder(root):
            raise UsageError(f"{target} belongs to another repository. Give another name.")
    elif target.is_file() or any(target.glob("*")):
        raise UsageError(f"{target} already exists and is no worktree. Give another name.")
    else:
        # In the sandbox, because a checkout runs the repository's hooks and filters.
        command = shlex.join(["git", "worktree", "add", "--quiet", str(target)])
        opened = Policy(policy.permission, root, (target,), network=policy.network)
        missing = [folder for folder in (target, target.parent) if not folder.exists()]
        ran = await workspace.run(
            f"git rev-parse HEAD -- >/dev/null && {command}", opened, cwd, env, PATIENCE
        )
        if ran.exit_code != 0:
            with contextlib.suppress(OSError):
                for folder in missing:
                    folder.rmdir()
            said = redact(ran.output.read_text(errors="replace")[-1000:]).strip()
            raise UsageError(
                "The worktree was not made. It needs a commit, and a branch name that no other "
                f"checkout uses. Git says: {said}"
            )
        await asyncio.to_thread(Borrower(root, root, target, mirror=target).lend, _installed(root))
        (git_folder(target) / LENDER).write_bytes(bytes(root))
    folder = target / cwd.relative_to(root)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _installed(root: Path) -> Iterator[Path]:
    for parent, names, _ in os.walk(root):
        inner = [Path(parent, name) for name in names if name != ".git"]
        found = [
            path
            for path in inner
            if path.name == "node_modules"
            or any(os.path.lexists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))
        ]
        yield from found
        deep = len(Path(parent).relative_to(root).parts) >= _DEPTH
        names[:] = (
            []
            if deep
            else [p.name for p in inner if p not in found and not os.path.lexists(p / ".git")]
        )
