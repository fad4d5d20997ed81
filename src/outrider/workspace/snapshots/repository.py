"""A private git repository that shares nothing with the user's but the working folder."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Container, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from outrider.base.errors import OutriderError
from outrider.base.locks import try_lock

T = TypeVar("T")
ABSENT, FILE, EXECUTABLE, SYMLINK = "000000", "100644", "100755", "120000"
SKIPPED = "160000"  # a submodule's entry needs no object, so it can stand for a file left out

_CONFIG = """\
[core]
    repositoryFormatVersion = 0
    compression = 0
    ignoreCase = false
    protectNTFS = false
    hooksPath = /dev/null
    excludesFile = /dev/null
    attributesFile = /dev/null
[user]
    name = outrider
    email = outrider
"""
# This file outranks every .gitattributes in the workspace.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff\n"


class GitError(OutriderError):
    pass


class TreeEntry(msgspec.Struct, frozen=True):
    mode: str
    id: str


NOTHING = TreeEntry(ABSENT, "0" * 40)


class Repository:
    def __init__(self, workspace: Path, folder: Path) -> None:
        self.workspace = workspace
        self.folder = folder
        self._lock: tuple[int, ...] = ()
        self._compared: tuple[object, dict[str, tuple[TreeEntry, TreeEntry]]] = (None, {})

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Excludes other tasks and processes. Every other method needs it."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self.folder / "mutex").open("w") as mutex:
                while not try_lock(mutex.fileno()):
                    await asyncio.sleep(0.02)
                # git inherits the lock, so one that outlives a killed owner still holds it.
                self._lock = (mutex.fileno(),)
                for stale in self.folder.glob("*.lock"):
                    stale.unlink()
                if not (self.folder / "HEAD").exists():
                    self._create()
                yield
        except OSError as error:
            raise OutriderError(
                f"Snapshots of {self.workspace} failed: {error}. "
                f"Check that {self.folder} is writable and that its disk has room."
            ) from error

    def _create(self) -> None:
        for name in ("objects/pack", "refs", "info", "notes", "modes"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        self.save("workspace", bytes(self.workspace))
        self.save("config", _CONFIG.encode())
        self.save("info/attributes", _ATTRIBUTES.encode())
        self.save("HEAD", b"ref: refs/heads/none\n")

    def load(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def save(self, name: str, content: bytes) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(content)
        draft.replace(self.folder / name)

    def listed(self, name: str) -> set[str]:
        return set(split(self.load(name)))

    def add_to_list(self, name: str, entries: set[str]) -> None:
        if entries and not entries <= (listed := self.listed(name)):
            self.save(name, joined(listed | entries))

    async def git(
        self,
        *arguments: str,
        stdin: Iterable[bytes] = (),
        index: Path | None = None,
        objects: Path | None = None,
        fine: Container[int] = (0,),
    ) -> bytes:
        program = shutil.which("git")
        if not program:
            raise OutriderError("Snapshots and undo need git. Install it and put it on PATH.")
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            cwd=self.workspace,
            env={
                "PATH": os.defpath,
                "GIT_DIR": str(self.folder),
                "GIT_WORK_TREE": str(self.workspace),
                "GIT_INDEX_FILE": str(index or self.folder / "index"),
                "GIT_OBJECT_DIRECTORY": str(objects or self.folder / "objects"),
                "GIT_CONFIG_NOSYSTEM": "1",  # and without HOME there is no global one
                "GIT_ATTR_NOSYSTEM": "1",
            },
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            pass_fds=self._lock,
        )
        assert process.stdin and process.stdout and process.stderr
        reading = asyncio.gather(process.stdout.read(), process.stderr.read())
        try:
            with contextlib.suppress(ConnectionError):  # the exit status tells why
                chunks = iter(stdin)
                while chunk := await asyncio.to_thread(next, chunks, b"") if stdin else b"":
                    process.stdin.write(chunk)
                    await process.stdin.drain()
            process.stdin.close()
            output, complaint = await asyncio.shield(reading)
        except BaseException:
            process.stdin.close()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await reading
            raise
        finally:
            await process.wait()
        if process.returncode not in fine:
            raise GitError(
                f"Snapshots of {self.workspace} failed: "
                f"{complaint.decode(errors='replace').strip()[-500:]}\n"
                f"If this persists, delete {self.folder}; earlier turns then cannot be undone."
            )
        return output

    async def make(
        self, *arguments: str, stdin: Iterable[bytes] = (), index: Path | None = None
    ) -> str:
        """Runs a command that prints an id."""
        return (await self.git(*arguments, stdin=stdin, index=index)).decode().strip()

    async def set_entries(
        self, entries: Mapping[str, TreeEntry], index: Path | None = None
    ) -> None:
        lines = joined(f"{entry.mode} {entry.id}\t{name}" for name, entry in entries.items())
        await self.git(
            "update-index", "--replace", "-z", "--index-info", stdin=[lines], index=index
        )

    async def overlay(self, tree: str, entries: Mapping[str, TreeEntry]) -> str:
        """A tree like `tree`, with `entries` put in."""
        # Unlike an index, fast-import reads only the folders on the way to them.
        lines = ["commit refs/overlay", "committer outrider <> 0 +0000", "data 0"]
        lines.append(f'M 040000 {tree} ""')
        for name, entry in sorted(entries.items(), key=lambda pair: pair[1] != NOTHING):
            path = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
            lines.append(
                f'D "{path}"' if entry == NOTHING else f'M {entry.mode} {entry.id} "{path}"'
            )
        script = "\n".join([*lines, 'ls ""', "", "reset refs/overlay", ""]).encode()
        return (await self.make("fast-import", "--quiet", stdin=[script])).split()[2]

    async def diff(self, a: str, b: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
        if self._compared[0] == (a, b):  # the check and the end of the turn ask again
            return dict(self._compared[1])
        fields = split(await self.git("diff-tree", "-r", "-z", "--no-renames", a, b))
        changed = {}
        for summary, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = summary[1:].split()
            changed[name] = TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id)
        self._compared = (a, b), changed
        return dict(changed)

    async def contents(self, entries: Iterable[TreeEntry]) -> dict[str, bytes]:
        """By id, for the entries that have any."""
        ids = list({entry.id for entry in entries if entry.mode not in (ABSENT, SKIPPED)})
        if not ids:
            return {}
        output = await self.git(
            "cat-file", "--batch=%(objectsize)", stdin=["\n".join(ids).encode()]
        )
        found, position = {}, 0
        for blob in ids:
            start = output.index(b"\n", position) + 1
            size = output[position : start - 1]
            if not size.isdigit():
                raise GitError(f"The snapshots in {self.folder} are damaged. Delete that folder.")
            position = start + int(size) + 1
            found[blob] = output[start : position - 1]
        return found

    async def keep_only(self, trees: Iterable[str]) -> None:
        """Packs what the trees, HEAD and the index need, and deletes every other object."""
        objects = self.folder / "objects"
        pack = await self.make(
            *("pack-objects", "-q", "--revs", "--all", "--indexed-objects", "--window=0"),
            str(objects / "pack" / "pack"),
            stdin=["".join(f"{tree}\n" for tree in trees).encode()],
        )

        def sweep() -> None:
            for file in objects.glob("*/*"):
                if pack not in file.name:
                    file.unlink()

        await to_the_end(sweep)


async def to_the_end(work: Callable[[], T]) -> T:
    """Runs it in a thread, and waits even when cancelled: it must not outlive the lock."""
    working = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(working)
    finally:
        await asyncio.wait([working])


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))
