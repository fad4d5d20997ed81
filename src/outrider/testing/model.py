"""The scripted model: a loopback server that plays a script and records what it is sent."""

from __future__ import annotations

import json
import select
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import repeat
from pathlib import Path
from typing import ClassVar

from outrider.testing.actions import (
    Action,
    Billed,
    Call,
    Calls,
    Cut,
    HttpError,
    Raw,
    Say,
    Stall,
    StreamError,
    Think,
)
from outrider.testing.billing import CHARACTERS_PER_TOKEN, PromptCache
from outrider.testing.errors import envelope, overflow
from outrider.testing.loopback import Handler, Loopback
from outrider.testing.mapping import to_call
from outrider.testing.request import BilledTokens, Request, api_of, dumps
from outrider.testing.rules import broken
from outrider.testing.streams import STREAMS, Stream, arguments_of

Step = Action | Callable[[Request], Action]
_Steps = Iterable[Step] | Callable[[Request], Action]
Script = _Steps | Mapping[str, _Steps]

_SIDE_REPLY = Say("Scripted session")


class ScriptedModel(Loopback):
    """Speaks streaming Anthropic Messages, OpenAI chat completions and Responses, and Gemini.

    `script` is an iterable of actions and of functions from request to action, or one such
    function for every request. A dict of scripts sends each request to the first one whose key
    occurs in its system prompt or user-written text; the key "" takes the rest. Past the end of
    its script the model says "Done.". Paths in abstract actions are joined to `cwd`, if given.

    Compaction requests and requests without tools are side requests: `side` answers them and the
    script does not move. With `toolless`, requests without tools follow the script too, unless
    they ask for a title.

    When `strict`, a request that its model's provider would refuse gets that provider's error and
    is noted in `refused`, and the cache follows that provider's rules. A request of more than
    `window` tokens is refused as too long. Neither moves the script.
    """

    rules: ClassVar[list[Callable[[Request], str | None]]] = [broken]  # each gives a complaint

    def __init__(
        self,
        script: Script = (),
        cwd: Path | None = None,
        *,
        toolless: bool = False,
        side: Step = _SIDE_REPLY,
        strict: bool = True,
        window: int | None = None,
    ) -> None:
        super().__init__(_Player)
        self.cwd = cwd
        self.requests: list[Request] = []
        self.strays: list[str] = []  # anything but a model request, proxy requests included
        routes = script if isinstance(script, Mapping) else {"": script}
        self._scripts: dict[str, Iterator[Step]] = {
            marker: repeat(steps) if callable(steps) else iter(steps)
            for marker, steps in routes.items()
        }
        self._toolless, self._side = toolless, side
        self.refused: list[str] = []
        self._strict, self._window, self._cache = strict, window, PromptCache(strict=strict)
        self._arrival = threading.Condition()

    @property
    def steps(self) -> list[Request]:
        """`requests` without the side requests."""
        return [request for request in self.requests if not request.side]

    def wait_for(self, what: int | Callable[[Request], object], timeout: float = 60) -> Request:
        """Wait for the `what`-th of `steps` (from 1), or for any request that `what` accepts."""

        def found() -> Request | None:
            matches = (
                self.steps[what - 1 :] if isinstance(what, int) else filter(what, self.requests)
            )
            return next(iter(matches), None)

        with self._arrival:
            if request := self._arrival.wait_for(found, timeout):
                return request
        raise TimeoutError(
            f"The awaited request did not arrive in {timeout} s. "
            f"Steps so far: {len(self.steps)}; problems: {self.problems}"
        )

    def decide(self, request: Request) -> tuple[Action, BilledTokens]:
        """Record `request`; return its action and an estimate of its input tokens."""
        request.side = request.compaction or (
            request.title if self._toolless else not request.tools
        )
        refusal = self._refusal(request)
        with self._arrival:
            self.requests.append(request)
            self._arrival.notify_all()
            if refusal:
                request.action = refusal
                return refusal, BilledTokens(0, 0, 0)
            tokens = self._cache.bill(request)
            step = self._side if request.side else next(self._route(request), Say("Done."))
        request.action = step(request) if callable(step) else step  # unlocked: it may wait
        return request.action, tokens

    def _refusal(self, request: Request) -> HttpError | None:
        for rule in self.rules if self._strict else ():
            if complaint := rule(request):
                self.refused.append(f"{request.model}: {complaint}")
                return HttpError(400, message=complaint)
        if self._window is None:
            return None
        tokens = sum(map(len, request.prompt)) // CHARACTERS_PER_TOKEN
        return overflow(request, tokens, self._window) if tokens > self._window else None

    def _route(self, request: Request) -> Iterator[Step]:
        for marker, steps in self._scripts.items():
            if marker and any(marker in text for text in request.instructions()):
                return steps
        return self._scripts.get("", iter(()))


class _Player(Handler):
    server: ScriptedModel
    _asked: Request
    _stream: Stream
    _tokens: BilledTokens
    _started: bool
    _billed: bool

    def do_GET(self) -> None:
        self.server.strays.append(f"{self.command} {self.path}")
        self.refuse(404, "not_found_error", "Not Found")

    do_CONNECT = do_GET

    def do_POST(self) -> None:
        raw, api = self.read_body(), api_of(self.path)
        received = time.monotonic()
        if api is None:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], json.loads(raw), headers, len(raw), received)
        self._asked, self._stream = request, STREAMS[api](request)
        self._started = self._billed = False
        self._tokens = BilledTokens(0, 0, 0)  # in case `decide` fails
        try:
            action, self._tokens = self.server.decide(request)
            self._play(action)
        except ConnectionError:
            raise
        except Exception as problem:  # a faulty script: end the turn, as a retry would hide it
            self.server.problems.append(repr(problem))
            self._play(Say(f"The script failed: {problem!r}"))
        finally:
            request.answered = time.monotonic()

    def _play(self, action: Action) -> None:
        match action:
            case Billed():
                self._tokens = BilledTokens(action.input, action.cached, action.output)
                self._billed = True
                self._play(action.action)
            case HttpError() if not self._started:
                self._fail(action)
            case HttpError():
                raise ValueError("An HttpError cannot follow streamed text; use StreamError.")
            case StreamError(error, text):
                self._say(text)
                self.send(self._stream.error(envelope(self._asked, error)).encode(), last=True)
            case Raw(body, status, content_type):
                self.begin(status, [("Content-Type", content_type)])
                self.send(body.encode(), last=True)
            case Think(text, then):
                self._say("")
                self.send(self._stream.think(text).encode())
                self._play(then)
            case Stall(text, until, then):
                if text:
                    self._say(text)
                if self._hold(until or threading.Event()):
                    self._play(then or Say("" if text else "Done."))
                else:
                    self.close_connection = True
            case Cut(text):
                self._say(text)
                self.close_connection = True
            case Say(text):
                self._finish(text, [])
            case Calls():
                calls = [
                    c if isinstance(c, Call) else to_call(c, self._asked, self.server.cwd)
                    for c in action.calls
                ]
                self._finish(action.text, calls)
            case _:
                self._play(Calls(action))

    def _say(self, text: str) -> None:
        if not self._started:
            self._started = True
            self.begin(200, [("Content-Type", "text/event-stream")])
            self.send(self._stream.start(self._tokens).encode())
        if text:
            self.send(self._stream.text(text).encode())

    def _finish(self, text: str, calls: list[Call]) -> None:
        self._asked.calls, tokens = calls, self._tokens
        if not self._billed:
            size = len(text) + sum(len(call.name) + len(arguments_of(call)) for call in calls)
            tokens = tokens._replace(output=1 + size // CHARACTERS_PER_TOKEN)
        self._asked.billed = tokens
        self._say(text)
        self.send(self._stream.finish(calls, tokens).encode(), last=True)

    def _hold(self, until: threading.Event) -> bool:
        """Whether `until` was set while the client and the server were both still there."""
        while not until.wait(0.01):
            # A waiting client sends nothing, so a readable socket means that it has closed.
            self._asked.hung_up = bool(select.select([self.connection], [], [], 0)[0])
            if self._asked.hung_up or self.server.closing.is_set():
                return False
        return True

    def _fail(self, error: HttpError) -> None:
        timed = error.retry_after is not None and self._asked.api != "gemini"
        retry = [("Retry-After", f"{error.retry_after:g}")] if timed else []
        self.begin(error.status, [("Content-Type", "application/json"), *retry])
        self.send(dumps(envelope(self._asked, error)).encode(), last=True)
