"""The scripted model: a loopback server that plays a script and records what it is sent."""

from __future__ import annotations

import json
import select
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, repeat
from pathlib import Path

from outrider.testing.actions import Action, Billed, Call, Calls, Cut, HttpError, Say, Stall
from outrider.testing.loopback import Handler, Loopback
from outrider.testing.mapping import to_call
from outrider.testing.request import Request, api_of
from outrider.testing.streams import STREAMS, BilledTokens, Stream, arguments_of

Step = Action | Callable[[Request], Action]
_Steps = Iterable[Step] | Callable[[Request], Action]
Script = _Steps | Mapping[str, _Steps]

_CHARACTERS_PER_TOKEN = 4
_SIDE_REPLY = Say("Scripted session")
_ERROR_KINDS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class ScriptedModel(Loopback):
    """Speaks streaming Anthropic Messages, OpenAI chat completions and OpenAI Responses.

    `script` is an iterable of actions and of functions from request to action, or one such
    function for every request. A dict of scripts sends each request to the first one whose key
    occurs in its system prompt or user-written text; the key "" takes the rest. Past the end of
    its script the model says "Done.". Paths in abstract actions are joined to `cwd`, if given.

    Compaction requests and requests without tools are side requests: `side` answers them and the
    script does not move. With `toolless`, requests without tools follow the script too, unless
    they ask for a title.
    """

    def __init__(
        self,
        script: Script = (),
        cwd: Path | None = None,
        *,
        toolless: bool = False,
        side: Step = _SIDE_REPLY,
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
        self._prefixes: set[int] = set()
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
        with self._arrival:
            self.requests.append(request)
            self._arrival.notify_all()
            tokens = self._estimate(request)
            step = self._side if request.side else next(self._route(request), Say("Done."))
        request.action = step(request) if callable(step) else step  # unlocked: it may wait
        return request.action, tokens

    def _route(self, request: Request) -> Iterator[Step]:
        for marker, steps in self._scripts.items():
            if marker and any(marker in text for text in request.instructions()):
                return steps
        return self._scripts.get("", iter(()))

    def _estimate(self, request: Request) -> BilledTokens:
        """Whole messages count as cached when an earlier request began with the same ones."""
        prompt = request.prompt
        prefixes = list(accumulate(map(hash, [request.model, *prompt]), lambda *pair: hash(pair)))
        sizes = [len(part) for part in prompt]
        cached = sum(n for n, key in zip(sizes, prefixes[1:], strict=True) if key in self._prefixes)
        self._prefixes.update(prefixes)
        fresh = max(1, (sum(sizes) - cached) // _CHARACTERS_PER_TOKEN)
        return BilledTokens(fresh, cached // _CHARACTERS_PER_TOKEN, 0)


class _Player(Handler):
    server: ScriptedModel
    _asked: Request
    _stream: Stream
    _tokens: BilledTokens
    _started: bool
    _billed: bool

    def do_GET(self) -> None:
        self.server.strays.append(f"{self.command} {self.path}")
        self._fail(HttpError(404))

    do_CONNECT = do_GET

    def do_POST(self) -> None:
        raw, api = self.read_body(), api_of(self.path)
        received = time.monotonic()
        if api is None:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], json.loads(raw), headers, len(raw), received)
        self._asked, self._stream = request, STREAMS[api](request.model)
        self._started = self._billed = False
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
                raise ValueError("An HttpError cannot follow streamed text; use Cut.")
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
            tokens = tokens._replace(output=1 + size // _CHARACTERS_PER_TOKEN)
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
        kind = error.kind or _ERROR_KINDS.get(error.status, "api_error")
        message = error.message or self.responses.get(error.status, ("Request failed",))[0]
        retry = [] if error.retry_after is None else [("Retry-After", f"{error.retry_after:g}")]
        self.refuse(error.status, kind, message, *retry)
