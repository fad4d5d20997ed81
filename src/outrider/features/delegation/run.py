"""One task in one session of an agent, from the handshake to the last message."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from outrider.config.schema import AgentSettings
from outrider.features.delegation import costs, sessions
from outrider.features.delegation.agent import AgentProcess
from outrider.features.delegation.failures import from_error
from outrider.features.delegation.messages import (
    PromptEnd,
    RemoteCall,
    RemoteSession,
    Retry,
    Update,
)
from outrider.features.delegation.outcome import (
    Ask,
    DelegationFailure,
    Failed,
    OnProgress,
    OnTool,
    PermissionRequest,
    RunOutcome,
)
from outrider.features.delegation.transcript import Transcript

_MAX_ANSWER = 2_000_000  # characters


@dataclass(eq=False)
class Run:
    agent: AgentProcess
    settings: AgentSettings
    session: str | None = None  # given, to resume one
    ask: Ask | None = None
    on_progress: OnProgress = lambda progress: None
    on_tool: OnTool = lambda event: None
    models: list[str] = field(default_factory=list)  # those that the agent offers

    def __post_init__(self) -> None:
        self._name, self._redact = self.agent.name, self.agent.launch.redact
        self._progress, self._transcript = RunOutcome(remote_session=self.session), Transcript()
        self._started = self._heard = time.monotonic()
        self._answered = False
        self._questions: set[asyncio.Future[bool]] = set()
        self._retrying: Failed | None = None
        self._ended: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    async def perform(self, task: str | None, cwd: Path) -> RunOutcome:
        """Without a task, stop once the session is ready for one."""
        await self.agent.import_library()  # our own slowness is not the agent's silence
        self._heard = time.monotonic()
        work = asyncio.create_task(self._work(task, cwd))
        try:
            try:
                problem = await self._watch()
            finally:
                await self._stop(work)
        except asyncio.CancelledError:
            self._announce(self._outcome(None))
            raise
        failure = None
        if isinstance(problem, Failed):
            # opencode reports its cost as it ends, when there is nothing left to stop.
            if not (problem.failure.category == "budget" and self._answered):
                failure = replace(problem.failure, message=self._redact(str(problem)))
        elif problem:
            raise problem
        return self._outcome(failure)

    def _outcome(self, failure: DelegationFailure | None) -> RunOutcome:
        return replace(
            self._progress,
            answer=self._redact(self._transcript.answer)[:_MAX_ANSWER],
            seconds=time.monotonic() - self._started,
            failure=failure,
            warnings=tuple(map(self._redact, self._transcript.warnings)),
        )

    async def _work(self, task: str | None, cwd: Path) -> None:
        try:
            session, state = await sessions.enter(self.agent, cwd, self.session)
            self.session = session
            self._heard, self.models = time.monotonic(), state.model.values if state.model else []
            self._report(replace(self._progress, remote_session=session))
            model = await sessions.choose_model(self.agent, session, state, self.settings)
            self._report(replace(self._progress, model=model))
            if task is not None and not self._ended.done():
                await self._prompt(session, task)
        except Exception as problem:
            self._end(problem)
        self._end(None)

    async def _prompt(self, session: str, task: str) -> None:
        self._transcript.session_cost = costs.recall(self._name, session)
        with self.agent.listening(session, self):
            self._report(replace(self._progress, prompted=True))
            prompt = [{"type": "text", "text": task}]
            stop = await self.agent.call(
                "session/prompt", PromptEnd, sessionId=session, prompt=prompt
            )
        if stop.usage:
            read, cached, written = stop.usage.totals()
            tokens = replace(self._progress, input_tokens=read, cached_tokens=cached)
            self._report(replace(tokens, output_tokens=written))
        if refusal := self._transcript.unanswered_refusal:
            self._transcript.warnings.remove(refusal)
            raise Failed("permission", refusal)
        if stop.stop_reason != "end_turn":
            message = f"{self._name} stopped early ({stop.stop_reason}). Resume it to go on."
            raise Failed("incomplete", message)
        if not self._transcript.answer:
            self._transcript.warn(f"{self._name} finished without a message.")
        self._answered = True

    async def _watch(self) -> Exception | None:
        settings, table = self.settings, f"agents.{self._name}"
        while not self._ended.done():
            now = time.monotonic()
            left = self._started + settings.deadline - now
            patience = (now if self._questions else self._heard) + settings.idle_timeout - now
            if left <= 0:
                self._time_out(f"took over {settings.deadline:g} s", f"{table}.deadline")
            elif patience <= 0:
                self._time_out(
                    f"was silent for {settings.idle_timeout:g} s", f"{table}.idle_timeout"
                )
            else:
                await asyncio.wait([self._ended], timeout=min(left, patience))
        return self._ended.result()

    def _time_out(self, what: str, setting: str) -> None:
        self.agent.retired = True
        message = f"{self._name} {what} and was stopped. Try again, or raise {setting}."
        self._end(self._retrying or Failed("timeout", message))

    def _end(self, problem: Exception | None) -> None:
        if not self._ended.done():
            self._ended.set_result(problem)

    async def _stop(self, work: asyncio.Task[None]) -> None:
        """Cancel the turn if it is still going. An agent that ignores this is not used again."""
        self._end(None)
        for question in self._questions:
            question.cancel()
        try:
            if self.session and self._progress.prompted and not work.done():
                with suppress(TimeoutError):
                    async with asyncio.timeout(self.settings.grace):
                        await self.agent.cancel(self.session)
                        await asyncio.wait([work])
        finally:
            if work.cancel() and self._progress.prompted:
                self.agent.retired = True

    def _report(self, progress: RunOutcome) -> None:
        if progress != self._progress:
            self._progress = progress
            self._announce(progress)

    def _announce(self, progress: RunOutcome) -> None:
        try:
            self.on_progress(progress)
        except Exception as problem:  # spending that cannot be recorded must stop
            self._end(problem)

    def hear(self, update: Update) -> None:
        self._heard, transcript = time.monotonic(), self._transcript
        transcript.add(update)
        for use in transcript.tool_uses(update):
            use.text = self._redact(use.text)
            self.on_tool(use)
        if update.cost and transcript.cost and self.session:
            costs.remember(self._name, self.session, transcript.session_cost)
        if transcript.length > _MAX_ANSWER:
            self.agent.reject(f"sent an answer of over {_MAX_ANSWER:,} characters")
        if "opencode/retry" in (meta := update.meta or {}):
            self._note_retry(msgspec.convert(meta["opencode/retry"], Retry | None))
        model, option = self._progress.model, RemoteSession(None, update.config_options).model
        if option and option.current_value != model:
            model = str(option.current_value)
            if self.settings.model:
                self._end(sessions.substituted(self._name, self.settings.model, model))
        totals = replace(self._progress, tool_calls=transcript.tool_calls, cost_usd=transcript.cost)
        self._report(replace(totals, model=model, context_tokens=transcript.context_tokens))

    def _note_retry(self, retry: Retry | None) -> None:
        self._retrying = None
        if retry:
            said = ": ".join(str(retry.error.get(key, "")) for key in ("type", "message"))
            self._retrying = from_error(self._name, self._redact(said))
            if retry.next_retry_at.timestamp() - time.time() > self.settings.idle_timeout:
                self._end(self._retrying)

    async def permits(self, call: RemoteCall) -> bool | None:
        call = self._transcript.completed(call)
        policy, title = self.settings.permission, self._redact(call.title or call.kind or "a tool")
        if self._ended.done():
            return None
        if policy == "allow":
            return True
        setting = f"agents.{self._name}.permission"
        if policy == "reject":
            why = f'{setting} is "reject"'
        elif not self.ask:
            why = f'there is nobody to ask. Set {setting} to "allow", or pass --permission allow'
        elif await self._consult(self.ask, call, title):
            return True
        elif self._ended.done():
            return None
        else:
            why = "the user did not allow it"
        refusal = f"{self._name} was refused `{title[:200]}`: {why}."
        self._transcript.unanswered_refusal = refusal
        self._transcript.warn(refusal)
        return False

    async def _consult(self, ask: Ask, call: RemoteCall, title: str) -> bool:
        detail = self._redact(json.dumps(call.raw_input or {}, ensure_ascii=False))
        request = PermissionRequest(self._name, call.kind or "other", title, detail)
        question = asyncio.ensure_future(ask(request))
        self._questions.add(question)
        await asyncio.wait([question])
        self._questions.remove(question)
        self._heard = time.monotonic()
        if question.cancelled():
            return False
        if isinstance(problem := question.exception(), Exception):
            self._end(problem)
        return not self._ended.done() and question.result()
