"""One conversation on the screen: its turns, what is typed during them, and their questions."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from outrider.base.errors import OutriderError, UsageError, describe
from outrider.core import events
from outrider.core.approvals import decide
from outrider.core.results import CommandInfo, Image, Question, Result, RunRequest
from outrider.runtime.client.attachments import attach
from outrider.runtime.client.pool import Pool
from outrider.runtime.client.prepare import check_task
from outrider.runtime.client.runtime import Listener
from outrider.runtime.view.overview import Overview
from outrider.ui.chat import live
from outrider.ui.chat.draft import Choice
from outrider.ui.chat.link import Link
from outrider.ui.chat.menu import Menu
from outrider.ui.chat.paint import hanging, whole_diff
from outrider.ui.chat.screen import Screen
from outrider.ui.chat.scrollback import Scrollback
from outrider.ui.chat.suggestions import mentioned

PACE = 0.1  # seconds between two views, and two turns of the spinner
REPLAYED = 300  # pieces of an earlier conversation
_COUNTDOWN = re.compile(r"; trying again in (\d+) s\.$")


@dataclass(eq=False)
class UserMessage:
    typed: str  # with its pastes folded
    text: str
    attached: list[str]
    images: list[Image]


@dataclass
class Running:
    began: float = field(default_factory=time.monotonic)
    sent: bool = False  # to the runtime
    started: bool = False  # the model has the turn, so it is no mere command
    stopping: bool = False
    thought: str = ""
    session: str = ""  # if it is not this conversation's
    retry_at: float = 0  # when the lead's failed request is sent again
    waiting: list[UserMessage] = field(default_factory=list)  # typed since, and not yet read


class Conversation:
    def __init__(self, screen: Screen, pool: Pool, request: RunRequest) -> None:
        self.screen, self.link = screen, Link(pool, request)
        self.out = Scrollback(self.link.cwd, screen.print, lambda: screen.width)
        self.view: Overview | None = None
        self.commands: list[CommandInfo] = []
        self.running: Running | None = None
        self.panels: list[live.Panel] = []  # more lines for the live area, while a turn runs
        self._stale = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._steering = asyncio.Lock()
        self._spent = 0.0

    async def show(self, *, replay: bool = True) -> None:
        """Take over the screen, once the session is open."""
        said = await self.link.opening
        if replay and said[:-REPLAYED]:
            self.out.note(f"For the start: outrider runs show {self.link.id} --transcript", "dim")
        self.out.replay(said[-REPLAYED:] if replay else [])
        self.view = await self.link.call("view", Overview)
        self._spent = self.view.team.total.cost_usd or 0
        self.screen.live, self.screen.status = self.live, self._status
        self.screen.interrupt, self.screen.working = self.stop, lambda: self.running is not None
        self.screen.app.invalidate()
        self._spawn(self._watch())
        await self.list_commands()

    async def list_commands(self) -> None:
        assert self.view
        request = msgspec.structs.replace(self.link.request, settings={"mode": self.view.mode})
        self.commands = await self.link.call("commands", list[CommandInfo], request)
        self.screen.refresh_suggestions()

    def refresh(self) -> None:
        self._stale.set()

    def say(self, typed: str) -> None:
        """Begin a turn, or steer the one that runs."""
        text, request = self.screen.draft.unfolded(typed).strip(), self.link.request
        check_task(text)
        texts: list[str] = []
        images: list[Image] = []
        for path in mentioned(typed, self.link.cwd):
            try:
                text_of, image_of = attach(self.link.cwd, [path])
            except UsageError:
                self.out.note(
                    f"{path.name} is too large or not text: only its name is sent.", "dim"
                )
            else:
                texts, images = texts + text_of, images + image_of
        message = UserMessage(typed, text, texts, images)
        if self.running:
            self.running.waiting.append(message)
            self._spawn(self._steer(self.running, message))
            self.screen.app.invalidate()
            return
        message.attached, message.images = [*request.attached, *texts], [*request.images, *images]
        self.running = Running()
        # Never cancelled: closing the pool stops it, so that it ends as a stopped turn.
        self._turning = asyncio.create_task(self._turn(self.running, message))

    def stop(self) -> bool:
        if self.running and not self.running.stopping:
            self.running.stopping = True
            self.link.pool.stop(self.running.session or self.link.id)
        return self.running is not None

    async def _turn(self, running: Running, message: UserMessage) -> None:
        link, result = self.link, None
        request = msgspec.structs.replace(
            link.request, task=message.text, attached=message.attached, images=message.images
        )
        self.out.user(message.typed)
        placeholder, self.screen.placeholder = self.screen.placeholder, "Type to steer it"
        spinning = asyncio.create_task(self._spin())
        try:
            if not running.stopping:
                result = await link.run(request, Listener(self._follow, self._ask))
        except (OutriderError, OSError) as error:
            self.out.error(describe(error))
        finally:
            spinning.cancel()
            self.running, self.screen.placeholder = None, placeholder
            self.refresh()
        if result and (running.started or result.status != "done"):
            cost, self._spent = (
                (result.usage.cost_usd or 0) - self._spent,
                result.usage.cost_usd or 0,
            )
            self.out.outcome(result, time.monotonic() - running.began, cost)
        elif result:
            self._reply(result.answer)
        if running.started:
            link.request.attached, link.request.images = [], []
        async with self._steering:  # a command among them may be getting its reply
            unread = [waiting.typed for waiting in running.waiting]
        if result is None or running.stopping or result.status in ("error", "limit", "stopped"):
            spent = running.started or message.text.startswith("/")  # Up recalls a command
            self.screen.draft.put_back(unread if spent else [message.typed, *unread])
        else:  # it ended just before it could read them
            for typed in unread:
                self.screen.entered.put_nowait(typed)
        self.screen.app.invalidate()

    async def run_aside(
        self, request: RunRequest, follow: Callable[[events.RunEvent], None], panel: live.Panel
    ) -> Result:
        """Run another session as if it were a turn of this one: it is shown, asks and stops."""
        self.running = Running(started=True, session=request.session_id)
        self.panels.append(panel)
        spinning = asyncio.create_task(self._spin())
        try:
            return await self.link.run(request, Listener(follow, self._ask))
        finally:
            spinning.cancel()
            self.panels.remove(panel)
            self.running = None
            self.screen.app.invalidate()

    async def _steer(self, running: Running, message: UserMessage) -> None:
        async with self._steering:
            if running is not self.running:
                return
            try:
                reply = await self.link.pool.steer(
                    self.link.id, message.text, message.attached, message.images
                )
            except (OutriderError, OSError) as error:
                self.out.error(describe(error))
                self.screen.draft.put_back([message.typed])
                reply = ""
        if isinstance(reply, str):
            running.waiting.remove(message)
            if reply:
                self.out.user(message.typed)
                self._reply(reply)

    def _reply(self, text: str) -> None:
        """A command's."""
        if text.startswith("--- "):
            self.out.block(whole_diff(text))
        elif text:
            self.out.note(text)

    def _follow(self, event: events.RunEvent) -> None:
        running = self.running
        if running and event.from_lead:
            running.started |= isinstance(event, events.TurnStarted)
            thinking = isinstance(event, events.Thinking)
            running.thought = (running.thought + event.text)[-1000:] if thinking else ""
            if isinstance(event, events.Steered) and running.waiting:
                event.text = running.waiting.pop(0).typed
            if isinstance(event, events.Notice) and (pause := _COUNTDOWN.search(event.text)):
                earlier, running.retry_at = running.retry_at, time.monotonic() + int(pause[1])
                if running.retry_at - earlier < 1.5:  # the same pause, which the live area counts
                    return
        self.out.follow(event)
        self.refresh()
        self.screen.app.invalidate()

    async def _ask(self, questions: Sequence[Question]) -> list[str] | None:
        answers = []
        for question in questions:
            self.out.question(question)
            self.screen.app.output.bell()
            choices = [Choice(choice) for choice in question.choices]
            picks = "↑↓ or a number, or " if choices else ""
            hint = f"{picks}your own words, then Enter · Esc stops"
            approval = question.kind == "approval"
            answer = await self.screen.ask(Menu("question", choices, hint=hint, approval=approval))
            if answer is None:
                return None
            self.out.user(answer)
            if approval and answer.partition("\n")[0] not in question.choices:
                self._read_back(answer)
            answers.append(answer)
        return answers

    def _read_back(self, answer: str) -> None:
        """How words were taken, which may not be how they were meant."""
        if not (decision := decide(answer)) and decision.said:
            how = "To allow with words, type them and then pick Allow with ↑↓."
            self.out.note(f"Not allowed; the model has your words. {how}", "dim")

    def live(self, width: int) -> list[str]:
        running, view = self.running, self.view
        if running is None or self.screen.asking:
            return [""]
        left = math.ceil(running.retry_at - time.monotonic())
        doing = "Stopping" if running.stopping else f"Trying again in {left} s" * (left > 0)
        team = live.activity(view, running.began, width, doing)
        if thought := " ".join(running.thought.split()):
            team += hanging(width, "  ", (thought, "dim italic"))[-2:]
        team += live.tree(view, width) if view else []
        team += [line for panel in self.panels for line in panel(width)]
        waiting = live.waiting([message.typed for message in running.waiting], width)
        parts = (live.todos(view, width) if view else [], team, waiting)
        lines = [line for part in parts if part for line in ["", *part]]
        return [*self.out.reply.pending(width), *lines, ""]

    def _status(self, width: int) -> list[str]:
        return live.status(self.view, width) if self.view else []

    async def _spin(self) -> None:
        while True:
            await asyncio.sleep(PACE)
            self.screen.app.invalidate()

    async def _watch(self) -> None:
        while await self._stale.wait():
            await asyncio.sleep(PACE)
            self._stale.clear()
            with contextlib.suppress(OutriderError, OSError):  # the next turn reports it
                self.view = await self.link.call("view", Overview)
                self.screen.app.invalidate()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def detach(self) -> None:
        for task in self._tasks:
            task.cancel()
