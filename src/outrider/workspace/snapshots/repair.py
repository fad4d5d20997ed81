"""Takes git repositories back to a state that `history` kept.

It brings back what was lost and moves back what was moved. It removes no repository, object,
stash or tag, and no branch but the one that was made and checked out.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.paths import relative
from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots.history import GitHistory, GitState, packed_refs
from outrider.workspace.snapshots.ignores import common_folder
from outrider.workspace.snapshots.large import place
from outrider.workspace.snapshots.repository import split
from outrider.workspace.snapshots.restore import CHANGED_SINCE, IN_THE_WAY

_STASH = "logs/refs/stash"
_SHARED = ("refs/", "logs/refs/", "objects/", "lfs/", "reftable/")  # between worktrees
_DERIVED = ("commit-graph", "multi-pack-index")  # git does without them
_TABLES = "reftable/tables.list"


class Move(NamedTuple):
    """From `new` back to `old`, which are ids as in `GitState`, or None for absent."""

    folder: str
    name: str
    old: str | None
    new: str | None

    @property
    def path(self) -> Path:
        return Path(self.folder, self.name)

    @property
    def only_adds(self) -> bool:
        return self.new is None or self.name == _STASH or self.name.endswith("/")

    def label(self, workspace: Path) -> str:
        """As a person would say it."""
        kinds = {"refs/heads/": "branch ", "refs/tags/": "tag ", "refs/remotes/": "branch "}
        kind = next((start for start in kinds if self.name.startswith(start)), None)
        words = {"HEAD": "HEAD", "index": "the index", _STASH: "the stash", _TABLES: "the branches"}
        what = kinds[kind] + self.name[len(kind) :] if kind else words.get(self.name)
        what = "git's objects" if self.name.endswith("/") else what
        if what is None:
            return relative(self.path, workspace)
        where = relative(Path(self.folder), workspace)
        what = os.fsencode(what).decode(errors="replace")
        return what if where == ".git" else f"{what} of {where}"


class Repaired(msgspec.Struct):
    restored: list[str] = []
    left: dict[str, tuple[str, str]] = {}  # by path: label and reason


def _branch(history: GitHistory, files: Mapping[str, str]) -> str | None:
    head = history.content(files["HEAD"]) if "HEAD" in files else b""
    return os.fsdecode(head[5:].strip()) if head.startswith(b"ref: ") else None


def _stashes(history: GitHistory, id: str | None) -> dict[bytes, bytes]:
    """The lines of the stash's log by commit, oldest first."""
    lines = history.content(id).splitlines(keepends=True) if id else []
    return {line.split()[1]: line for line in lines if line.count(b" ") > 1}


async def moves(history: GitHistory, before: GitState, after: GitState) -> list[Move]:
    """What would take `after` back to `before`. It needs the repository's lock."""
    elsewhere = {
        _branch(history, state.folders[folder])
        for state in (before, after)
        for folder in state.foreign
    }
    found = []
    for folder, old in before.folders.items():
        new = after.folders.get(folder, {})
        for name in sorted(old.keys() | new.keys()):
            move = Move(folder, name, old.get(name), new.get(name))
            if move.old == move.new or name == "refs/stash":
                continue
            if new and folder in before.foreign and not name.startswith(_SHARED):
                continue
            if name.endswith("/") or name == _STASH:
                wanted = bool(_missing(history, move, move.new))
            elif move.new is None:
                wanted = not (new and name.startswith("logs/") and name[5:] in new)
            elif name.startswith("refs/") and move.old is None:
                wanted = name == _branch(history, new) and name not in elsewhere
            elif name.startswith("refs/"):
                wanted = not name.startswith("refs/remotes/") and name not in elsewhere
            elif name == "index" and move.old:
                wanted = await history.staged(move.old) != await history.staged(move.new)
            else:
                wanted = not name.startswith(("logs/", "reftable/0x"))
            if wanted:
                found.append(move)
    return found


def _missing(history: GitHistory, move: Move, present: str | None) -> list[str] | list[bytes]:
    """The objects or stashes of `move.old` that `present` lacks."""
    if move.name == _STASH:
        return list(_stashes(history, move.old).keys() - _stashes(history, present).keys())
    old, new = (split(history.content(id)) if id else [] for id in (move.old, present))
    return list(set(old).difference(new))


def destroyed(history: GitHistory, found: list[Move], after: GitState) -> Iterator[str]:
    """What a person would want to hear is gone, as opposed to moved or packed."""
    workspace = history.repository.workspace
    gone = {move.folder for move in found if move.name == "HEAD" and move.new is None}
    for folder in sorted(gone):
        if not any(str(parent) in gone for parent in Path(folder).parents):
            yield f"the repository {relative(Path(folder), workspace)}"
    for move in (move for move in found if move.folder not in gone):
        packs = after.folders.get(move.folder, {}).get("objects/pack/")
        if move.name.endswith("/"):
            if move.name.startswith("objects/") and not (packs and history.content(packs)):
                yield move.label(workspace)
        elif move.name == _STASH:
            yield f"an entry of {move.label(workspace)}"
        elif move.new is None and move.name.startswith(("refs/heads/", "refs/tags/", "index")):
            yield move.label(workspace)


async def repair(
    history: GitHistory, wanted: list[Move], held: Mapping[str, str], *, force: bool
) -> Repaired:
    """`held` gives the paths to leave, with the reason. It needs the repository's lock."""
    now, workspace = history.read(), history.repository.workspace
    done, due = Repaired(), []
    for move in wanted:
        present = now.folders.get(move.folder, {}).get(move.name)
        if present is None and move.name.startswith("refs/"):  # its folder may lack only HEAD
            present = _ref_on_disk(move)
        if move.name.endswith("/") or move.name == _STASH:
            reason = None
            if not _missing(history, move, present):
                continue
        elif await _same(history, move.name, present, move.old):
            continue
        elif force or (present is None and move.new is None):
            reason = None
        else:
            unchanged = await _same(history, move.name, present, move.new)
            reason = held.get(str(move.path)) if unchanged else CHANGED_SINCE
        if real(move.path.parent) != move.path.parent:
            reason = IN_THE_WAY
        if reason:
            done.left[str(move.path)] = move.label(workspace), reason
        else:
            due.append((move, present))
    tied = {} if force else _tied(history, now, {*done.left, *held})
    for move, present in sorted(due, key=lambda pair: not pair[0].name.endswith("/")):
        if str(move.path) in tied and not move.only_adds:
            done.left[str(move.path)] = move.label(workspace), tied[str(move.path)]
            continue
        try:
            _apply(history, move, present)
        except OSError as error:
            done.left[str(move.path)] = move.label(workspace), str(error.strerror or error)
            continue
        if move.folder not in now.folders and move.name != ".git":
            done.restored.append(f"the repository {relative(Path(move.folder), workspace)}")
        elif move.name == _STASH or not move.name.startswith(("logs/", "reftable/0x")):
            done.restored.append(move.label(workspace))
    for folder in {move.folder for move, _ in due}:
        _mend_objects(history, Path(folder))
    done.restored = list(dict.fromkeys(done.restored))
    return done


def _mend_objects(history: GitHistory, folder: Path) -> None:
    """git never changes an object, but a careless command may have written over one."""
    for path in folder.glob("objects/*/*"):
        with contextlib.suppress(OSError):
            if path.name.startswith(_DERIVED) and not path.stat().st_size:
                path.unlink()
            kept = history.kept_object(str(path.relative_to(folder)))
            if kept.stat().st_size != path.stat().st_size and real(path) == path:
                place(kept, path, link=False)


def _tied(history: GitHistory, now: GitState, left: set[str]) -> dict[str, str]:
    """HEAD, the branch that it names and the index only make sense together."""
    tied: dict[str, str] = {}
    for folder, files in now.folders.items():
        branch = f"{real(common_folder(Path(folder)))}/{_branch(history, files)}"
        group = {f"{folder}/HEAD", f"{folder}/{_TABLES}", branch}
        if group & left:
            tied |= dict.fromkeys([*group, f"{folder}/index"], "other work has been built on it")
    return tied


async def _same(history: GitHistory, name: str, a: str | None, b: str | None) -> bool:
    if name == "index" and a and b and a != b:
        return await history.staged(a) == await history.staged(b)
    return a == b


def _ref_on_disk(move: Move) -> str | None:
    with contextlib.suppress(OSError):
        return os.fsdecode(move.path.read_bytes()).strip() or None
    return None


def _apply(history: GitHistory, move: Move, present: str | None) -> None:
    path = move.path
    if move.old is None:
        _remove(move)
        return
    if move.name == "HEAD" and Path(move.folder).parent.name != "worktrees":
        for needed in ("refs/heads", "refs/tags", "objects/pack"):  # git insists, even if empty
            Path(move.folder, needed).mkdir(parents=True, exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    if move.name.endswith("/"):
        path.mkdir(exist_ok=True)
        for name in map(os.fsdecode, _missing(history, move, present)):
            kept = history.kept_object(move.name + name)
            linked = kept.stat().st_size > 64 << 20 and kept.stat().st_dev == path.stat().st_dev
            place(kept, path / name, link=linked)
    elif move.name == _STASH:
        stashes = _stashes(history, move.old) | _stashes(history, present)
        replace_file(path, b"".join(stashes.values()))
        Path(move.folder, "refs").mkdir(exist_ok=True)
        replace_file(Path(move.folder, "refs/stash"), list(stashes)[-1] + b"\n")
    elif move.name.startswith("refs/"):
        with contextlib.suppress(OSError):
            path.rmdir()  # git leaves the folder of a deleted `name/part` behind
        replace_file(path, os.fsencode(f"{move.old}\n"))
    elif move.old.endswith(":link"):
        path.unlink(missing_ok=True)
        path.symlink_to(os.fsdecode(history.content(move.old)))
    else:
        content, mode = history.content(move.old), int(move.old.partition(":")[2], 8)
        # One that is still there may be a mount point, by which a sandbox keeps it closed.
        if not (
            path.is_file() and path.stat().st_mode & 0o777 == mode and path.read_bytes() == content
        ):
            replace_file(path, content, mode)


def _remove(move: Move) -> None:
    packed = Path(move.folder, "packed-refs")
    if packed.is_file() and move.name in packed_refs(content := packed.read_bytes()):
        ending = os.fsencode(f" {move.name}\n")
        lines = content.splitlines(keepends=True)
        replace_file(packed, b"".join(line for line in lines if not line.endswith(ending)))
    move.path.unlink(missing_ok=True)
    if move.name.startswith(("rebase-", "sequencer/")):  # git goes by the folder, even if empty
        with contextlib.suppress(OSError):
            move.path.parent.rmdir()
