"""Turning a policy into what the supervisor needs to start one command under it."""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outrider.base.paths import home
from outrider.workspace.sandbox import bubblewrap, landlock, seatbelt, signing
from outrider.workspace.sandbox.backend import backend
from outrider.workspace.sandbox.caches import cache_variables
from outrider.workspace.sandbox.git import shared_folder, worktree_storage
from outrider.workspace.sandbox.history import git_attributes, git_options
from outrider.workspace.sandbox.home import NAME, stand_in
from outrider.workspace.sandbox.network.gate import Gate
from outrider.workspace.sandbox.options import extra_options, with_options
from outrider.workspace.sandbox.policy import Policy, real
from outrider.workspace.sandbox.private import OWN_FOLDERS, own_files, private_files

_TMP = Path("/tmp")


@dataclass
class Confinement:
    """As it is made, it confines nothing. `apply` changes that."""

    command: list[str]
    env: dict[str, str]
    cwd: Path
    descriptor: int | None = None  # for the supervisor to inherit
    ruleset: int | None = None  # the same, if it holds Landlock's rules
    guard: dict[str, Any] | None = None  # `Orders` of guard/serve.py
    gate: Gate | None = None
    options: dict[str, str] = field(default_factory=dict)  # added to the user's variables
    replaced: dict[str, str] = field(default_factory=dict)  # set in place of the user's

    async def apply(self, policy: Policy, scratch: Path | None, cache: Path | None) -> None:
        name, own = backend(), [folder for folder in (scratch, cache) if folder]
        opened, closed, hidden = _openings(policy, own), policy.protected, _hidden(policy)
        hidden += _denied(policy, [] if name == "seatbelt" else [*opened, real(policy.workspace)])
        shown = [real(path) for path in policy.borrowed]
        if policy.network:
            self.gate = Gate(policy.network, policy.workspace)
        if own:
            await self._furnish(policy, own[0], own[-1], hidden)
        git = shared_folder(real(policy.workspace)) if policy.permission != "read-only" else None
        if name == "seatbelt":
            if self.gate and policy.network:
                upstream = next(iter(policy.network.sources.proxies), None)
                self.replaced |= seatbelt.proxy_variables(await self.gate.proxy(upstream), self.env)
                self.env |= self.replaced
            self.command[:0] = seatbelt.prefix(policy, opened, hidden, git)
            return

        if self.gate:
            await self.gate.listen()
        ledger = _ledger(cache) if cache and not policy.allows_write(_TMP) else None
        # Under Landlock, `.git` of an ordinary checkout is open as a whole.
        self.guard = {
            "opened": list(map(str, opened)),
            "attributes": name == "landlock",
            "ledger": ledger and str(ledger),
            "git": str(git) if git and not (name == "landlock" and _within(git, opened)) else None,
            "scratch": scratch and str(scratch),
            "unreadable": [rule.pattern for rule in policy.unreadable],
            "git_attributes": git_attributes(policy.unreadable),
            "spares": str(scratch) if ledger and any(_within(p, [_TMP]) for p in hidden) else None,
            "gate": self.gate.address if self.gate else None,
            "proxies": self.gate.proxy_ports if self.gate else [],
        }
        if name == "bubblewrap":
            self.descriptor = bubblewrap.options(opened, closed, hidden, shown, self.cwd, self.env)
            program = str(bubblewrap.program(os.environ.get("PATH")))
            self.command[:0], self.env = [program, "--args", str(self.descriptor), "--"], {}
        else:
            devices = landlock.devices(closed)
            self.guard["opened"] += map(str, filter(Path.is_dir, devices))
            self.descriptor = landlock.ruleset([*opened, *devices], closed, hidden, shown)
            self.ruleset = self.descriptor

    def close(self) -> None:
        if self.gate:
            self.gate.close()

    async def _furnish(
        self, policy: Policy, scratch: Path, cache: Path, hidden: list[Path]
    ) -> None:
        """Give tools somewhere to write."""
        theirs, ours = Path.home(), None
        usual = Path(self.env.get("HOME", "")) == theirs and theirs.is_dir()
        if usual and not (policy.logins or policy.allows_write(theirs)):
            ours = cache / NAME
            self.replaced = await asyncio.to_thread(stand_in, ours, hidden, self.env)
            if self.env.get("GNUPGHOME") == os.environ.get("GNUPGHOME"):
                self.replaced |= await signing.gpg_variables(cache / ".gnupg", hidden)
            if "GNUPGHOME" in self.replaced and not self.gate:  # which would do so when needed
                await signing.start("gpg-agent", policy.workspace)
        self.options = extra_options(scratch, cache, policy, ours)
        if policy.unreadable and backend() == "seatbelt":
            self.options |= await asyncio.to_thread(git_options, policy.unreadable, scratch)
        self.env = with_options(self.env | self.replaced | cache_variables(cache), self.options)


def _within(path: Path, folders: list[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _ledger(cache: Path) -> Path:
    """Beside the cache, where no command can write."""
    ledger = cache.with_name(f"{cache.name}.tmp")
    ledger.mkdir(mode=0o700, exist_ok=True)
    return ledger


def _hidden(policy: Policy) -> list[Path]:
    for name in OWN_FOLDERS:  # now, so that what is saved there later is closed too
        with suppress(OSError):
            home().mkdir(mode=0o700, parents=True, exist_ok=True)
            (home() / name).mkdir(mode=0o700, exist_ok=True)
    private = own_files() if policy.logins else private_files()
    return [*private, *policy.apart, *([real(policy.original)] if policy.original else [])]


def _denied(policy: Policy, opened: list[Path]) -> list[Path]:
    """Those that the kernel closes by itself. guard/reading.py says why not the others."""
    places = {real(place) for rule in policy.unreadable for place in rule.places}
    needed = [*opened, *policy.borrowed, real(policy.workspace), real(home()), Path(sys.prefix)]
    return [
        place
        for place in sorted(places)
        if place.exists()
        and not _within(place, opened)
        and not any(path.is_relative_to(place) for path in needed)
    ]


def _openings(policy: Policy, own: list[Path]) -> list[Path]:
    """Everything a confined process may write. A backend can only open or close what exists."""
    opened = [*policy.writable, *own]
    if policy.permission == "workspace-write":
        opened += worktree_storage(real(policy.workspace))
    inside = any(map(real(home()).is_relative_to, opened))
    for folder in (*policy.writable, *([home()] if inside else [])):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return [folder for folder in opened if folder.exists()]
