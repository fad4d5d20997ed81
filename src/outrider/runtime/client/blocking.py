"""The client for callers that have no event loop: the Python API and `outrider run`."""

import asyncio
import functools
import os
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Self

from outrider.base.errors import UsageError
from outrider.base.waiting import next_from
from outrider.config.schema import Config
from outrider.core import events
from outrider.core.models.advice import Interface
from outrider.core.results import Question, Result, RunRequest
from outrider.runtime.client.attempts import escalates_unasked, plan_attempts
from outrider.runtime.client.options import Options
from outrider.runtime.client.pool import Pool
from outrider.runtime.client.prepare import prepare, workspace
from outrider.runtime.client.runtime import Listener

OnEvent = Callable[[events.RunEvent], None]
Ask = Callable[[Question], str | None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `run`. The agents have stopped, and `result` has the work so far."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


class BlockingClient:
    """Serves one folder, from an event loop in a thread of its own."""

    interface: Interface = "command"

    def __init__(self, cwd: str | os.PathLike[str] = ".") -> None:
        self.cwd = workspace(cwd)
        self._pool = Pool()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._closed = False
        self._lock = threading.Lock()  # so that nothing is handed to a loop that is closing

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def perform(
        self, task: str | None, options: Options, on_event: OnEvent | None, ask: Ask | None
    ) -> Result:
        """`on_event` and `ask` are called in the calling thread."""
        request, config = prepare(task, self.cwd, options)
        request.interface = self.interface
        if options.attempts is not None or options.escalate or escalates_unasked(request, config):
            plan_attempts(request, config, 1 if options.attempts is None else options.attempts)
        if options.worktree is not None:  # last, so that a refusal leaves none behind
            from outrider.runtime.client.worktree import enter_worktree

            enter_worktree(request, options.worktree, config)
            id, text = request.session_id, f"Working in the worktree {request.cwd}"
            if on_event:
                on_event(events.Notice(text=text, session_id=id, agent=id))
        return self.send(request, config, on_event, ask)

    def send(
        self, request: RunRequest, config: Config, on_event: OnEvent | None, ask: Ask | None
    ) -> Result:
        request.interface = self.interface
        callbacks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        listener = _listener(callbacks.put, on_event, ask)
        with self._lock:
            if self._closed:
                raise UsageError("This Outrider is closed. Make a new one.")
            running = self._pool.run(request, config, listener)
            work = asyncio.run_coroutine_threadsafe(running, self._loop)
        work.add_done_callback(lambda _: callbacks.put(None))
        try:
            while callback := next_from(callbacks):
                callback()
        except BaseException as error:  # Ctrl-C, or a failing callback: the agents must not go on
            self.stop(request.session_id)
            result = work.result()
            if isinstance(error, KeyboardInterrupt):
                raise Interrupted(result) from None
            raise
        return work.result()

    def steer(self, text: str, session_id: str | None = None) -> bool:
        """Say `text` to a running session, before its next step. False if none is running.

        Safe from any thread and from a callback. A `steered` event follows once the model has it.
        """
        with self._lock:
            if self._closed:
                return False
            work = asyncio.run_coroutine_threadsafe(self._pool.steer(session_id, text), self._loop)
        return work.result() is not False

    def stop(self, session_id: str | None = None) -> None:
        """Stop one running session, or all. Safe from any thread and from a callback."""
        with self._lock:
            if not self._closed:  # in two hops, as a run takes, so that it cannot overtake one
                self._loop.call_soon_threadsafe(self._loop.call_soon, self._pool.stop, session_id)

    def close(self) -> None:
        """Stop what is running and end the runtime."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._pool.close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _listener(
    call_soon: Callable[[Callable[[], None]], None],
    on_event: OnEvent | None,
    ask: Ask | None,
) -> Listener:
    """Hands each event and question to the thread that called `run`."""

    async def ask_there(ask: Ask, questions: Sequence[Question]) -> list[str] | None:
        answers: Future[list[str] | None] = Future()

        def answer() -> None:
            if answers.set_running_or_notify_cancel():
                given = [ask(question) for question in questions]
                answers.set_result(None if None in given else list(map(str, given)))

        call_soon(answer)
        return await asyncio.wrap_future(answers)

    return Listener(
        on_event and (lambda event: call_soon(functools.partial(on_event, event))),
        ask and functools.partial(ask_there, ask),
    )
