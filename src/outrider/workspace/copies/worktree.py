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
from outrider.base.rights import Permission
from outrider.workspace.borrowing import LENDER, Borrower
from outrider.workspace.redact import redact
from outrider.workspace.sandbox.git import shared_folder
from outrider.workspace.sandbox.policy import Policy, real
from outrider.workspace.snapshots.ignores import git_folder
from outrider.workspace.workspace import Workspace

PATIENCE = 300  # seconds
_DEPTH = 4  # of folders searched for installed packages

# A submodule comes from the user's checkout of it, with no network, at the commit that is recorded.
_CLONE = (
    'to="$WORKTREE/$displaypath"; at=$(git -C "$to/.." rev-parse "HEAD:./${to##*/}") && '
    'git -c protocol.file.allow=always clone -q --no-checkout . "$to" && '
    'git -C "$to" checkout -q --detach "$at" || :'
)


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


def require_writing(permission: Permission, next_step: str) -> None:
    if permission == "read-only":
        raise UsageError(f"A read-only session cannot make a worktree. {next_step}")


async def make(workspace: Workspace, target: Path, policy: Policy, env: dict[str, str]) -> Path:
    """Make it, or use it again. Gives the folder in it that stands for the workspace's."""
    cwd = workspace.root
    root = git_root(cwd)
    assert root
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
        if (target / ".gitmodules").is_file():
            command = shlex.join(["git", "submodule", "foreach", "--quiet", "--recursive", _CLONE])
            await workspace.run(command, opened, root, env | {"WORKTREE": str(target)}, PATIENCE)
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
