"""One agent: its role, its rights, its turn and what it has been told."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args

import msgspec
import xxhash

from outrider.base.errors import UsageError
from outrider.base.rights import Writes
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.role_file import tool_name
from outrider.config.catalog.roles import Role
from outrider.config.schema import RoleSettings
from outrider.core import events
from outrider.core.feature import Feature, Halt, Step
from outrider.core.messages import History, Note
from outrider.core.models.providers import model_of
from outrider.core.models.roles import role_settings
from outrider.core.models.route import Route
from outrider.core.results import Status, Verdict
from outrider.core.terminal import Terminal
from outrider.core.tool import Tool
from outrider.workspace.editing.seen import Seen
from outrider.workspace.redact import redact
from outrider.workspace.sandbox.policy import Policy

if TYPE_CHECKING:
    from outrider.core.forms import Form
    from outrider.core.session import Session


class State(msgspec.Struct):
    """Something kept for an agent across restarts. Released keys and fields keep their names."""

    key: ClassVar[str]
    # Whether a branch takes it over, so as to gain no rights, rounds or clean record.
    inherited: ClassVar[bool] = False


S = TypeVar("S", bound=State)


class Identity(State):
    key = "identity"
    inherited = True
    role: str = ""
    label: str = ""
    category: str | None = None
    model: str | None = None  # overrides the role's, as for a member of the council
    own_tools: bool = False  # its role's tool list holds although its parent's is shorter
    writes: Writes = "workspace"


class Sent(State):
    """Identifies the prompt and tool list of the agent's latest step."""

    key = "sent"
    digest: str = ""


@dataclass
class Turn:
    words: str = ""  # what the user typed, or a child's task
    direct: bool = False  # a subagent's turn outside any turn of those above it
    steps: int = 0
    answer: str = ""  # the model's latest text
    report: str = ""  # an answer that a reminder interrupted, and that still holds
    status: Status = "done"
    reason: str | None = None
    halt: Halt | None = None  # once set, no tool runs and no request is sent
    warnings: list[str] = field(default_factory=list)
    files_changed: list[str] = field(default_factory=list)
    check: Verdict | None = None
    output: Any = None
    sent_back: Counter[Feature] = field(default_factory=Counter)
    ending: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Agent:
    def __init__(self, session: Session, id: str, parent: Agent | None) -> None:
        self.session, self.id, self.parent = session, id, parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.route = Route("", "")
        self.history = History()
        self.step = Step("", [])  # the latest that was sent
        self.seen = Seen()
        self.terminal = Terminal(self)
        self.turn = Turn()
        self.turn.ended.set()
        self.tools: dict[str, Tool[Any]] = {}  # those it may use in the current step
        self.form: Form | None = None  # what its caller wants of this turn
        self.steered = asyncio.Event()  # a message is waiting for its next step
        self.active_at = time.monotonic()
        self.busy = 0  # tools and hooks under way; while there are any, silence is not a stall
        self._notes: dict[object, Note] = {}
        self._states: dict[str, Any] = {}
        self.identity = self.state(Identity)
        self.role = Role(self.identity.role)

    @property
    def is_lead(self) -> bool:
        return self.parent is None

    @property
    def in_charge(self) -> bool:
        """Its turn is the user's: it is the lead, or a subagent that they spoke to."""
        return self.is_lead or self.turn.direct

    @property
    def running(self) -> bool:
        return not self.turn.ended.is_set()

    def state(self, kind: type[S]) -> S:
        if kind.key not in self._states:
            saved = self.session.store.history.load(self.id, kind.key)
            self._states[kind.key] = msgspec.json.decode(saved, type=kind) if saved else kind()
        state: S = self._states[kind.key]
        return state

    def save(self, state: State) -> None:
        self._states[state.key] = state
        self.session.store.history.save(self.id, state.key, msgspec.json.encode(state))

    def become(self, role: str) -> None:
        """Take the role as its files now describe it."""
        role, roles = handle(role), self.session.all_roles()
        if role not in roles or self.session.config.roles.get(role, RoleSettings()).disabled:
            known = ", ".join(r.name for r in self.session.roles() if not r.hidden)
            raise UsageError(f"There is no role {role!r}, or it is disabled. Choose from: {known}.")
        if roles[role].problem:
            raise UsageError(f"The role {role} cannot be used. {roles[role].problem}")
        self.role = roles[role]
        if self.identity.role != role:
            self.identity.role = role
            self.save(self.identity)

    @property
    def settings(self) -> RoleSettings:
        """The user's changes to its role, under those to its category."""
        return role_settings(self.session.config, self.role.name, self.identity.category)

    @property
    def writes(self) -> Writes:
        """The least of what its role, its parent and every feature allow."""
        limits: list[Writes] = [self.role.writes, self.identity.writes]
        limits += [feature.writes(self) for feature in self.session.features]
        limits += [self.parent.writes] if self.parent else []
        return min(limits, key=get_args(Writes).index)

    @property
    def page_chars(self) -> int:
        """The most that one tool result may show: about a sixth of a small model's window."""
        return model_of(self.session.config, self.route.name).window // 2

    @property
    def policy(self) -> Policy:
        return self._policy(self.writes)

    @property
    def edit_policy(self) -> Policy:
        return self._policy("workspace" if (writes := self.writes) == "edits" else writes)

    def _policy(self, writes: Writes) -> Policy:
        session = self.session
        return session.workspace.policy(session.permission, writes, session.config.writable)

    def may_use(self, tool: Tool[Any]) -> bool:
        if tool.unrestricted:
            return True
        names = {tool.name, *tool.groups}
        config = self.session.config
        if "task" in names and not (self.role.delegates and self.depth < config.max_depth):
            return False
        return self._grants(names, by_list=True) and names.isdisjoint(config.disabled_tools)

    def _grants(self, names: set[str], *, by_list: bool) -> bool:
        role = self.role
        denied = {*role.deny_tools, *map(tool_name, self.settings.deny_tools)}
        denied |= {"edit"} if role.writes == "nothing" else set()
        if names & denied or (by_list and role.tools is not None and names.isdisjoint(role.tools)):
            return False
        inherits = by_list and not self.identity.own_tools
        return self.parent is None or self.parent._grants(names, by_list=inherits)

    def tell(self, text: str, topic: str | None = None) -> None:
        """Add a message to its next step.

        Under a topic, the text is sent only if the model's context does not hold it already: so
        once, and again when it changes or after compaction has removed it.
        """
        digest = topic and xxhash.xxh3_64_hexdigest(text.encode())
        self._notes.pop(topic, None)
        if topic is None or self.history.topics.get(topic) != digest:
            text = redact(text)
            summary = text.partition("\n")[0][:100]
            self._notes[topic or object()] = Note(text, summary, topic, digest)

    @property
    def untold(self) -> list[Note]:
        return list(self._notes.values())

    def take_notes(self) -> list[Note]:
        """Those that go with `self.step`."""
        step = self.step
        due = [key for key, n in self._notes.items() if not step.bare or n.topic in step.spared]
        notes = [self._notes.pop(key) for key in due]
        self.history.topics.update({n.topic: n.digest for n in notes if n.topic and n.digest})
        return notes

    def emit(self, event: events.RunEvent) -> None:
        event.session_id, event.agent, event.role = self.session.id, self.id, self.role.name
        self.session.emit(event)

    def warn(self, text: str) -> None:
        """Tell the user now, and again in the run's result."""
        warnings = self.session.front.turn.warnings
        if text not in warnings:
            warnings.append(text)
            self.emit(events.Notice(text=text))
