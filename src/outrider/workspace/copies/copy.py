"""A workspace that is a copy of another at one of its snapshots."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from outrider.base.folders import remove_tree
from outrider.base.paths import scratch_prefix
from outrider.base.rights import Permission, Writes
from outrider.workspace.borrowing import Borrower
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.session import Ran
from outrider.workspace.workspace import Workspace


class Copy(Workspace):
    """Commands in it can read nothing of the user's folder but what it has borrowed from there.

    So a path that still leads to the original's code fails, where it would otherwise test the
    wrong files. `close` deletes the copy.
    """

    def __init__(self, source: Workspace, holder: Path) -> None:
        self._holder, self._borrower = holder, Borrower(source.root, source.project, holder)
        if isinstance(source, Copy):
            self._borrower.borrowed += source._borrower.borrowed
        super().__init__(self._borrower.root, source.project)
        self.network, self.nest, self._source = source.network, source.nest, source
        # Held for each run of the tests. Copies that share it take turns.
        self.testing: asyncio.Lock = source.testing if isinstance(source, Copy) else asyncio.Lock()

    @classmethod
    async def of(cls, source: Workspace, snapshot: str) -> Self:
        copy = cls(
            source, Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=source.nest)).resolve()
        )
        try:
            copy.root.mkdir(parents=True)
            await source.snapshots.export(snapshot, copy.root)
            left_out = await source.snapshots.left_out(snapshot)
            await asyncio.to_thread(copy._borrower.borrow, left_out)
        except BaseException:
            copy.close()
            raise
        return copy

    def put(self, files: Mapping[str, bytes | None]) -> None:
        """Give these files this content. None deletes one. Nothing is written through a link."""
        for name, content in sorted(files.items(), key=lambda item: item[1] is not None):
            path = self.root / name
            if not Path(os.path.realpath(path.parent)).is_relative_to(self.root):
                continue
            linked, plain = path.is_symlink(), path.is_file() and not path.is_symlink()
            if plain and path.read_bytes() == content:
                continue
            mode = path.stat().st_mode if plain else None
            if plain or linked:
                path.unlink()
            elif content is not None:
                remove_tree(path)
            for cached in path.parent.glob("__pycache__/*.pyc") if path.suffix == ".py" else ():
                cached.unlink()  # Python would trust it within the same second
            if content is None:
                self._drop_empty(path.parent)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if linked:
                path.symlink_to(os.fsdecode(content))
            else:
                path.write_bytes(content)
                path.chmod(mode or (0o755 if content.startswith(b"#!") else 0o644))

    def _drop_empty(self, folder: Path) -> None:
        while folder != self.root and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
            folder = folder.parent

    def policy(
        self, permission: Permission, writes: Writes = "workspace", writable: Iterable[str] = ()
    ) -> Policy:
        policy = super().policy(permission, writes, writable)
        return replace(policy, original=self.project, borrowed=tuple(self._borrower.borrowed))

    def environment(self, env: dict[str, str]) -> dict[str, str]:
        return self._borrower.environment(self._source.environment(env))

    async def run(
        self, command: str, policy: Policy, cwd: Path, env: dict[str, str], timeout: float
    ) -> Ran:
        async with self.testing if "OUTRIDER_REPORTS" in env else contextlib.nullcontext():
            return await super().run(self._borrower.moved(command), policy, cwd, env, timeout)

    def close(self) -> None:
        super().close()
        remove_tree(self._holder)
