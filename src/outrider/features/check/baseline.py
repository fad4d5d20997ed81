"""What "before" means: the files as last verified, accepted or committed by the user.

It is kept as the list of files that the agents have changed since, each with the snapshot that
holds its earlier content. Whatever else differs is the user's, and so belongs to "before".
So do the lines that the user changed in those files between turns.
"""

import asyncio
import contextlib
import re
import time

import msgspec

from outrider.base.errors import OutriderError
from outrider.core.agent import State
from outrider.core.session import Session
from outrider.features.check.merging import with_users_edit
from outrider.features.check.records import Standing, load, save
from outrider.features.check.sides import Files
from outrider.workspace.editing.change import Change
from outrider.workspace.workspace import PLANS

# What a test run leaves behind. A lock file counts only when it is new.
_BY_PRODUCTS = re.compile(
    r"(?:.*/)?(?:(?:\.tap|coverage|test-results|logs?)/.*|[^/]*\.(?:log|lcov|prof)"
    r"|(?:coverage|cover|junit|report)\.(?:xml|out|json|info))"
)
_LOCKS = re.compile(r"(?:.*/)?(?:uv\.lock|Cargo\.lock|Gemfile\.lock|pubspec\.lock|go\.sum)")
_REMEMBERED = 20  # turns


def is_work(name: str, before: bytes | None) -> bool:
    if name.startswith(f"{PLANS}/"):
        return False
    source = name.endswith((".py", ".go", ".rs", ".ts")) or "src/" in name
    return source or not (
        _BY_PRODUCTS.fullmatch(name) or (before is None and _LOCKS.fullmatch(name))
    )


class Weakened(State):
    """As 0.1.0 stored it: by the snapshot from before a turn, the tests that the turn edited."""

    key = "weakened"
    inherited = True
    since: dict[str, list[str] | None] = msgspec.field(default_factory=dict)


class Baseline:
    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def standing(self) -> Standing:
        """Read each time, since `outrider accept` is another process."""
        return load(self._session.store.history, self._session.id, Standing)

    def update(self, **fields: object) -> None:
        standing = msgspec.structs.replace(self.standing, **fields)
        save(self._session.store.history, self._session.id, standing)

    async def begin(self) -> None:
        """Work begins. The work before it may have been killed, or committed since."""
        self._take_over()
        session, standing = self._session, self.standing
        if standing.working:
            record = session.store.changes.latest(session.workspace.root, session.id)
            killed = record and record.after is None and record.made >= standing.working
            await self.note(standing.start or (record.before if record and killed else None))
        elif standing.changed and standing.head != await self._head():
            committed = await self._committed(standing.head)
            self.update(
                changed={n: s for n, s in standing.changed.items() if n not in committed},
                users={n: edits for n, edits in standing.users.items() if n not in committed},
            )
        now = time.time()
        self.update(working=now, start=None, since=standing.since or now)

    def _take_over(self) -> None:
        history, id = self._session.store.history, self._session.id
        if history.load(id, Standing.key) is None:
            since = load(history, id, Weakened).since
            self.update(changed={n: start for start, names in since.items() for n in names or ()})

    async def note(self, start: str | None) -> None:
        """Add what has changed since that snapshot."""
        changes, root = self._session.changes, self._session.workspace.root
        if self.standing.paused:
            self.update(paused=False)
            with contextlib.suppress(OutriderError):  # pruned, so it all counts as the agent's
                await self._note_users(start or await changes.current())
        with contextlib.suppress(OutriderError):  # pruned, after a crash long ago
            paths = await changes.between(start, await changes.current()) if start else []
            if new := {str(path.relative_to(root)): start for path in paths}:
                self.update(changed=new | self.standing.changed)

    async def _note_users(self, found: str) -> None:
        standing, changes = self.standing, self._session.changes
        root = self._session.workspace.root
        edited = {root / name for name in standing.changed}
        # An undo brings back what an agent left earlier, which is no edit of the user's.
        for left in reversed(standing.left):
            edited &= set(await changes.between(left, found) if edited else ())
        users, edit = dict(standing.users), (standing.left[-1], found)
        for name in (str(path.relative_to(root)) for path in edited):
            users[name] = (*users.get(name, ()), edit)[-_REMEMBERED:]
        self.update(users=users)

    async def end(self, *, proven: bool) -> None:
        changes, head = self._session.changes, ""
        if proven:
            self.update(changed={}, left=(), users={}, sent=())
        if self.standing.changed:
            head, left = await self._head(), [*self.standing.left, await changes.current()]
            self.update(left=tuple(left[-_REMEMBERED:]), paused=not changes.lingering)
        self.update(working=0, start=None, head=head)
        if not self.standing.changed and (proven or self._session.lead.turn.status == "done"):
            self.update(since=0)

    async def differences(self, now: str) -> tuple[Files, Files]:
        """The files that differ, as they were and as they are."""
        root, changed = self._session.workspace.root, self.standing.changed
        snapshots, found = self._session.changes.snapshots, list[Change]()
        for start in set(changed.values()):
            wanted = {root / name for name, snapshot in changed.items() if snapshot == start}
            found += await snapshots.changes(start, now, wanted.__contains__)
        named = {str(change.path.relative_to(root)): change for change in found}
        old = {name: change.before for name, change in named.items()}
        for name, edits in self.standing.users.items():
            for edit in edits if name in old else ():
                with contextlib.suppress(OutriderError):  # pruned
                    for c in await snapshots.changes(*edit, (root / name).__eq__):
                        old[name] = await asyncio.to_thread(
                            with_users_edit, old[name], c.before, c.after
                        )
        old = {name: content for name, content in old.items() if content != named[name].after}
        return old, {name: named[name].after for name in old}

    async def _head(self) -> str:
        return (await self._git("rev-parse -q --verify HEAD")).strip()

    async def _committed(self, since: str) -> set[str]:
        """The files that later commits changed, and that are now as committed."""
        names = "diff --name-only --no-renames --relative -z"
        listed = await self._git(
            f"{names} {since} HEAD" if since else "ls-tree -rz --name-only HEAD"
        )
        return set(listed.split("\0")) - set((await self._git(f"{names} HEAD")).split("\0"))

    async def _git(self, arguments: str) -> str:
        return await self._session.lead.terminal.git(f"git {arguments}")
