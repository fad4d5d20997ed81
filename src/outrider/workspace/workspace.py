"""The folder that agents work in, with its policy, shells, snapshots and editing."""

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import xxhash

from outrider.base.errors import ToolError
from outrider.base.folders import remove_tree
from outrider.base.paths import home, journal, relative, scratch_prefix
from outrider.base.rights import Permission, Writes
from outrider.workspace.borrowing import Borrower
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.commit import commit
from outrider.workspace.reading.lookalikes import as_on_disk
from outrider.workspace.sandbox.network.rules import Network
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.jobs import Job, Jobs
from outrider.workspace.shell.once import run_once
from outrider.workspace.shell.session import Ran, Shell
from outrider.workspace.snapshots.store import Snapshots
from outrider.workspace.undo import snapshots_of

PLANS = ".omo"


class Workspace:
    """`root` holds the files. `project` is the user's folder, which `root` may be a copy of.

    Settings, roles, skills, package caches and the history of sessions belong to the project.
    """

    def __init__(self, root: Path, project: Path | None = None) -> None:
        self.root, self.project = root, project or root
        self.nest: Path | None = None  # holds its temporary folders, if the system's does not
        self.network = Network()  # a session puts its own here, which can ask

    @cached_property
    def snapshots(self) -> Snapshots:
        return snapshots_of(self.root)

    @cached_property
    def scratch(self) -> Path:
        """A private temporary folder, writable under every policy."""
        return Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=self.nest)).resolve()

    @property
    def cache(self) -> Path:
        """For package managers. One per project, so that none can poison another's."""
        return home() / "cache" / xxhash.xxh3_128_hexdigest(bytes(self.project))

    def path(self, given: str) -> Path:
        """The file that the model means. Relative paths start at the root."""
        if "\0" in given:
            raise ToolError("A path cannot hold a NUL character.")
        path = Path(given)
        if path.parts[:1] in (("$TMPDIR",), ("${TMPDIR}",)):
            return self.scratch.joinpath(*path.parts[1:])
        return as_on_disk(self.root / (path.expanduser() if path.parts[:1] == ("~",) else path))

    def closes(self, path: Path) -> bool:
        """Whether file tools must keep out of it, as it belongs to another copy of the project."""
        return False

    def environment(self, env: dict[str, str]) -> dict[str, str]:
        """For a command here. In a worktree, paths into the first checkout lead to this one."""
        return self._lender.environment(env) if self._lender else env

    @cached_property
    def _lender(self) -> Borrower | None:
        return Borrower.of_worktree(self.root)

    def name(self, path: Path) -> str:
        """The path as people and models are shown it."""
        return relative(path, self.root)

    def policy(
        self, permission: Permission, writes: Writes = "workspace", writable: Iterable[str] = ()
    ) -> Policy:
        network = None if self.network.open else self.network
        if writes in ("nothing", "edits") or permission == "read-only":
            return Policy("read-only", self.root, network=network)
        if writes == "plans":
            plans = self.root / PLANS  # a repository could make it a link to anywhere
            opened = () if plans.is_symlink() else (plans,)
            return Policy("read-only", self.root, opened, network=network)
        extra = (Path(folder).expanduser().resolve() for folder in writable)
        return Policy(permission, self.root, tuple(extra), network=network)

    def shell(self, policy: Policy, cwd: Path, env: dict[str, str]) -> Shell:
        return Shell(policy, cwd, self.scratch, self.environment(env), self.cache)

    async def run(
        self, command: str, policy: Policy, cwd: Path, env: dict[str, str], timeout: float
    ) -> Ran:
        """Run in a fresh shell, which nothing that an agent defined in its own can affect."""
        return await run_once(
            command,
            policy,
            cwd=cwd,
            env=self.environment(env),
            scratch=self.scratch,
            timeout=timeout,
            cache=self.cache,
        )

    async def start_job(
        self, jobs: Jobs, command: str, policy: Policy, cwd: Path, env: dict[str, str], tty: bool
    ) -> Job:
        env = self.environment(env)
        return await jobs.start(
            command, policy, cwd=cwd, env=env, scratch=self.scratch, cache=self.cache, tty=tty
        )

    async def commit(self, changes: Sequence[Change], allows: Callable[[Path], bool]) -> None:
        """Write all of the changes, or none."""
        await asyncio.to_thread(commit, changes, allows, journal())

    def close(self) -> None:
        if "scratch" in vars(self):
            remove_tree(self.scratch)
