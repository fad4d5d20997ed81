"""A loopback proxy between an arm and its provider: the one ruler that fits every arm.

It counts tokens, money and time, stops at the attempt's allowance, and keeps the provider's key
to itself: the arm is given a random key that opens this meter and nothing else.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote
from urllib.request import Request, urlopen

from outrider.base.errors import UsageError
from outrider.bench.experiment import Conditions
from outrider.bench.reading import Reading
from outrider.bench.results import TraceStep
from outrider.config.schema import Price
from outrider.core.models.prices import cost, price
from outrider.core.models.route import DEEPSEEK
from outrider.testing.loopback import Handler, Loopback
from outrider.testing.request import ENDPOINTS, Api, api_of

_DEEPSEEK_URL = "https://api.deepseek.com/anthropic"
_SILENCE_S = 600
_CHARACTERS_PER_TOKEN = 4
_MIN_KEY_LENGTH = 8  # a shorter one is a placeholder, and would match ordinary text
_PROVIDER = re.compile(r"/providers/([^/]+)/")
_RESULT_ID = re.compile(rb'"(?:tool_use_id|tool_call_id|call_id)":\s*"([^"\\]+)"')
_CREDENTIALS = {"authorization": "Bearer ", "x-api-key": ""}
_HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding"}


def _key_variable(provider: str, conditions: Conditions) -> str | None:
    return (
        "DEEPSEEK_API_KEY" if provider == DEEPSEEK else conditions.providers[provider].api_key_env
    )


def access(model: str, conditions: Conditions) -> tuple[str, Price]:
    """The key and the price for `provider/model`. Raises UsageError if either is lacking."""
    variable = _key_variable(model.partition("/")[0], conditions)
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not (key and key.isascii() and key.isprintable()):
        raise UsageError(f"{model} needs a key. Set {variable} where the attempts run.")
    rates = price(model, conditions.prices, datetime.now(UTC), conditions.providers)
    if rates is None:
        raise UsageError(
            f"{model} has no known price, so the budget cannot hold. "
            f'Add [prices."{model}"] with `input`, `cached` and `output` to the experiment.'
        )
    return key, rates


@dataclass
class _Exchange:
    model: str
    rates: Price
    size: int
    side: bool
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    reading: Reading = field(default_factory=Reading)

    @property
    def tokens(self) -> tuple[int, int, int, int]:
        """Without the provider's count, an estimate that assumes no cache: never free."""
        sizes = self.size, self.reading.characters
        sent, written = (size // _CHARACTERS_PER_TOKEN for size in sizes)
        fresh, cached, stored, output = self.reading.tokens or (sent, 0, 0, 0)
        return fresh, cached, stored, output if self.reading.final else written


class MeteringProxy(Loopback):
    def __init__(self, conditions: Conditions) -> None:
        super().__init__(_Relay)
        self.conditions, self.key = conditions, f"bench-{secrets.token_hex(16)}"
        self.exhausted = False  # a request was refused for want of money
        self.failure = ""  # why the latest step failed, if that was no fault of the arm's
        self.strays: set[str] = set()
        self.exchanges: list[_Exchange] = []
        self._answered: dict[bytes, float] = {}  # when each tool call's result came back
        self._lock = threading.Lock()

    def admit(self, body: bytes) -> bool:
        now = time.monotonic()
        with self._lock:
            for call in _RESULT_ID.findall(body):
                self._answered.setdefault(call, now)
            known = (e for e in self.exchanges if e.ended or e.reading.tokens)
            spent = sum(cost(exchange.rates, *exchange.tokens) for exchange in known)
            self.exhausted |= spent >= self.conditions.attempt_budget_usd
            return not self.exhausted

    def address(self, provider: str, api: Api) -> str:
        if provider == DEEPSEEK:
            base = (os.environ.get("DEEPSEEK_BASE_URL") or _DEEPSEEK_URL).rstrip("/")
            if api != "messages":
                base = base.removesuffix("/anthropic")
        else:
            base = self.conditions.providers[provider].base_url.rstrip("/")
        if provider == DEEPSEEK or api == "messages":
            base = base.removesuffix("/v1") + "/v1"
        return base + ENDPOINTS[api]

    def redact(self, data: bytes) -> bytes:
        for provider in (DEEPSEEK, *self.conditions.providers):
            key = os.environ.get(_key_variable(provider, self.conditions) or "", "").strip()
            if len(key) >= _MIN_KEY_LENGTH:
                data = data.replace(os.fsencode(key), b"[key]")
        return data

    def steps(self) -> list[TraceStep]:
        return [self._step(exchange) for exchange in list(self.exchanges)]

    def _step(self, exchange: _Exchange) -> TraceStep:
        reading, ended = exchange.reading, exchange.ended or time.monotonic()
        fresh, cached, stored, output = exchange.tokens
        answers = [at for call in reading.calls if (at := self._answered.get(call.encode()))]
        return TraceStep(
            exchange.model,
            fresh + stored,
            cached,
            output,
            cost(exchange.rates, fresh, cached, stored, output),
            step_s=ended - exchange.started,
            first_token_s=reading.first_token and reading.first_token - exchange.started,
            tool_s=max(0.0, max(answers) - ended) if answers else None,
            tools=list(reading.calls.values()),
            side=exchange.side,
            estimated=not reading.final,
        )


class _Relay(Handler):
    server: MeteringProxy

    def do_GET(self) -> None:
        """The meter is each arm's HTTP proxy too, and lets nothing but model requests out."""
        self.server.strays.add(f"{self.command} {self.path.partition('?')[0]}")
        self.refuse(404, "not_found_error", "Only model requests leave the bench.")

    do_CONNECT = do_GET

    def do_POST(self) -> None:
        meter, body, api = self.server, self.read_body(), api_of(self.path)
        provider = unquote(found[1]) if (found := _PROVIDER.match(self.path)) else DEEPSEEK
        known = provider == DEEPSEEK or provider in meter.conditions.providers
        if api is None or not known or not self.path.startswith("/"):
            return self.do_GET()
        if not any(self.headers[name] == f"{how}{meter.key}" for name, how in _CREDENTIALS.items()):
            return self.refuse(401, "authentication_error", "Use the key that the bench set.")
        try:
            asked = json.loads(body)
            model = f"{provider}/{asked['model']}"
            key, rates = access(model, meter.conditions)
        except (ValueError, LookupError, TypeError):
            return self.refuse(400, "invalid_request_error", "Send JSON that names a model.")
        except UsageError as error:
            meter.failure = str(error)
            return self.refuse(400, "invalid_request_error", str(error))
        if not meter.admit(body):
            return self.refuse(402, "billing_error", "This attempt's budget is spent.")
        request = Request(meter.address(provider, api), body)
        for name, value in self.headers.items():
            if name.lower() in _CREDENTIALS:
                if key:
                    request.add_unredirected_header(name, _CREDENTIALS[name.lower()] + key)
            elif name.lower() not in _HOP_HEADERS:
                request.add_header(name, value)
        exchange = _Exchange(model, rates, len(body), side=not asked.get("tools"))
        failure = self._forward(request, exchange)
        # How a title request fared says nothing about the work, unless it is all there is.
        if not exchange.side or all(other.side for other in meter.exchanges):
            meter.failure = failure
        return None

    def _forward(self, request: Request, exchange: _Exchange) -> str:
        """Relay the reply. Returns what went wrong on the provider's side, if anything."""
        try:
            with urlopen(request, timeout=_SILENCE_S) as reply:
                self.server.exchanges.append(exchange)
                return self._stream(reply, exchange)
        except HTTPError as error:
            said = self.server.redact(error.read())
            self._begin(error.code, error.headers)
            self.send(said, last=True)
            if error.code in (400, 413, 422):  # the arm's own doing, such as a prompt too long
                return "" if self.server.exchanges else _complaint(error.code, said)
            return _complaint(error.code, said)
        except (OSError, HTTPException) as error:
            if exchange.ended:  # the arm hung up
                self.close_connection = True
                return ""
            failure = f"Cannot reach the provider: {getattr(error, 'reason', error)}"
            self.refuse(502, "api_error", failure)
            return failure

    def _stream(self, reply: Any, exchange: _Exchange) -> str:
        try:
            self._begin(reply.status, reply.headers)
            streamed = reply.headers.get_content_type() == "text/event-stream"
            while True:
                try:
                    chunk = reply.read1(2**16) if streamed else reply.read()
                except (OSError, HTTPException):
                    self.close_connection = True
                    return "The provider dropped the connection."
                # Read before it is sent on, so that the arm's next request finds it charged.
                (exchange.reading.feed if streamed else exchange.reading.take)(chunk)
                self.send(chunk, last=not chunk)
                if not chunk:
                    return ""
        finally:
            exchange.ended = time.monotonic()

    def _begin(self, status: int, headers: Any) -> None:
        kept = ("content-type", "retry-after", "retry-after-ms", "request-id", "x-request-id")
        self.begin(status, [(name, headers[name]) for name in kept if name in headers])


def _complaint(status: int, body: bytes) -> str:
    return (
        f"The provider answered {status}: {' '.join(body.decode(errors='replace').split())[:300]}"
    )
