"""What a failed request means, decided once, and what the user can do about it."""

import re
import time
from contextlib import suppress
from typing import Any

import msgspec

from outrider.config.schema import Config
from outrider.core.messages import Failure, Refusal
from outrider.core.models.advice import ADVICE, Advice, sentence
from outrider.core.models.providers import DEEPSEEK_KEY, endpoint
from outrider.core.models.route import DEEPSEEK, Route
from outrider.workspace.redact import redact

OVERFLOW = "CONTEXT_WINDOW_EXCEEDED"  # the codes are dsh's, since its compaction acts on this one
# Providers' own names for errors, which inside a stream are all that there is to go by.
_TYPES = {
    "AUTH": "authentication_error permission_error invalid_api_key api_key_invalid "
    "unauthenticated permission_denied",
    "QUOTA": "insufficient_quota billing_error billing_hard_limit_reached billing_not_active",
    OVERFLOW: "context_length_exceeded exceed_context_size_error request_too_large",
    "UNKNOWN_MODEL": "not_found_error model_not_found not_found",
    "RATE_LIMIT": "rate_limit_error rate_limit_exceeded resource_exhausted",
    "SERVER": "overloaded_error api_error server_error server_is_overloaded unavailable internal "
    "timeout_error deadline_exceeded",
}
_STATUSES = {401: "AUTH", 402: "QUOTA", 403: "AUTH", 404: "UNKNOWN_MODEL", 408: "TIMEOUT"}
_STATUSES |= {409: "SERVER", 413: OVERFLOW, 425: "RATE_LIMIT", 429: "RATE_LIMIT"}
# These come under a status and a type that any mistake may have.
_NO_MONEY = re.compile(r"credit balance|insufficient (balance|credits?|funds)|usage limits", re.I)
_NO_MODEL = re.compile(r"not a valid model|model.{0,80}(not (found|exist)|decommissioned)", re.I)
_ROOM = r"(context|tokens?\b|prompt|input|sequence|n_ctx|kv cache|上下文|输入)"
_TOO_MUCH = (
    r"(too (long|large|many|big)|exceed|longer than|greater than|overflow|is only|超[出过长])"
)
_TOO_LONG = re.compile(
    rf"{_ROOM}.{{0,120}}{_TOO_MUCH}|{_TOO_MUCH}.{{0,120}}{_ROOM}|maximum context", re.I | re.S
)
_WINDOW = re.compile(r"(?:context[ _](?:length|size|window)|n_ctx|model_len)\D{0,20}(\d[\d,]{3,})")


def classify(refusal: Refusal, *, crowded: bool = False) -> Failure:
    """`crowded`: the request is large enough that an unexplained refusal means it did not fit."""
    own, status = refusal.failure, refusal.status
    if refusal.silent:
        return Failure("TIMEOUT", "It sent nothing for too long")
    if status is None:  # no reply came, or the host never sent it
        return Failure(own.code, refusal.cause or own.message) if refusal.cause else own
    error = _error(refusal.body)
    if status < 300 and not error:
        return _broken_reply(refusal)
    if status < 300:
        number = str(error.get("code"))
        status = int(number) if re.fullmatch(r"[45]\d\d", number) else None
    metadata = error.get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None  # a gateway's upstream
    said = " ".join(str(part) for part in (error.get("message"), raw) if part) or own.message
    names = set(re.findall(r'"(?:type|code|status|reason)":\s*"(\w+)"', refusal.body.lower()))
    typed = next((code for code, kinds in _TYPES.items() if names & set(kinds.split())), None)
    if typed == "QUOTA" or _NO_MONEY.search(said) or (own.code, own.status) == ("QUOTA", status):
        code = "QUOTA"
    elif status in _STATUSES:
        code = _STATUSES[status]
    elif typed in (None, "SERVER") and (status or 0) <= 500 and _overflows(own, said):
        code = OVERFLOW
    elif typed and (typed != "SERVER" or status not in (400, 422)):
        code = typed
    elif status is None or status >= 500:
        code = "INVALID_REQUEST" if "invalid_request_error" in names and not status else "SERVER"
    elif _NO_MODEL.search(said):
        code = "UNKNOWN_MODEL"
    else:
        code = OVERFLOW if crowded else "INVALID_REQUEST"
    return Failure(code, said, status, _wait(refusal))


def _overflows(own: Failure, said: str) -> bool:
    timed_out = "context deadline" in said  # Go's words for a time-out
    return own.code == OVERFLOW or (bool(_TOO_LONG.search(said)) and not timed_out)


def _error(body: str) -> dict[str, Any]:
    """The innermost object that describes the error, in any provider's envelope."""
    try:
        found = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return {}
    found = found[0] if isinstance(found, list) and found else found
    for wrapper in ("response", "error", "detail"):
        if isinstance(found, dict) and found.get(wrapper):
            found = found[wrapper]
    if isinstance(found, dict):
        return found if found.keys() & {"message", "code", "type"} else {}
    return {"message": found}


def _broken_reply(refusal: Refusal) -> Failure:
    """The server answered, so the network is not to blame."""
    own = refusal.failure
    if refusal.unstreamed and own.code != "EMPTY_RESPONSE":
        return Failure("NOT_A_MODEL", f"Its reply is no model's: {refusal.body[:200]}")
    if own.code == "TRANSPORT" or "ended without" in own.message:
        return Failure("STREAM_CLOSED", "Its reply broke off")
    if own.code in ("PI_AI_ERROR", "AUTH", "INVALID_REQUEST"):  # guessed from words
        declined = re.search(r"content_filter|refus|SAFETY|PROHIBITED|sensitive", own.message)
        return Failure("DECLINED" if declined else "MALFORMED_RESPONSE", own.message)
    return own


def _wait(refusal: Refusal) -> float | None:
    """Milliseconds, from Retry-After as seconds or a date, or from Google's RetryInfo."""
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', refusal.body)
    text = (refusal.retry_after or (in_body[1] if in_body else "")).strip()
    if re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        return float(text) * 1000 or None
    if text:
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            return max(0, parsedate_to_datetime(text).timestamp() - time.time()) * 1000 or None
    return None


def stated_window(failure: Failure) -> int | None:
    """The window that an overflow's message gives away."""
    found = _WINDOW.search(failure.message.lower()) if failure.code == OVERFLOW else None
    return int(found[1].replace(",", "")) if found else None


def explain(
    failure: Failure | None, route: Route, config: Config, advice: Advice = ADVICE["command"]
) -> str:
    if failure is None:
        return "dsh ended the turn without saying why."
    said = redact(failure.message)[:1000].rstrip(". \n")
    if failure.code in ("UNKNOWN", "HOST_STOPPED"):  # not the provider's doing
        return f"{said}."
    found, table = endpoint(config, route.provider), f"providers.{route.provider}"
    if route.provider == DEEPSEEK:
        key = advice.new_key.format(provider="deepseek", variable=DEEPSEEK_KEY)
        address = "DEEPSEEK_BASE_URL, if you set it"
    elif found and not found.key_variable:
        key = f"set OUTRIDER_API_KEY (with --base-url) or {table}.api_key_env"
    else:
        variable = found.key_variable if found else "the key"
        key = advice.new_key.format(provider=route.provider, variable=variable)
    if route.provider != DEEPSEEK:
        address = redact((found and found.base_url) or "the provider's address")
    later = f"wait a while and {advice.go_on}, or give the role `fallbacks`"
    suffix = f"the address, which often ends in /v1: {address}"
    if failure.code == "MISSING_CREDENTIAL":
        return f"{route.name} has no key. {sentence(f'{key}, or {advice.other_model}')}"
    step = {
        "AUTH": f"the key was refused: {key}",
        "INVALID_CREDENTIAL": key,
        "TRANSPORT": f"the server could not be reached: check the network and {address}",
        "TIMEOUT": f"the server stopped answering: {advice.go_on}"
        + (f", or raise {table}.idle_timeout" if found else ""),
        "QUOTA": f"top up the account, or {advice.other_model}",
        "ACCOUNT_QUOTA": f"top up the account, or {advice.other_model}",
        **dict.fromkeys(("RATE_LIMIT", "SERVER"), later),
        **dict.fromkeys(("STREAM_CLOSED", "MALFORMED_RESPONSE", "EMPTY_RESPONSE"), advice.go_on),
        OVERFLOW: f"send /compact, or {advice.other_model}"
        + (
            f". If its window is smaller than is set, lower {table}.context_window" if found else ""
        ),
        "UNKNOWN_MODEL": f"check the model's name and {suffix}",
        "NOT_A_MODEL": f"check {suffix}",
        "DECLINED": f"put the task differently, or {advice.other_model}",
        "NO_ADAPTER": "add the provider under [providers] in config.toml",
    }.get(failure.code)
    return f"{route.name} failed: {said}." + (f" {sentence(step)}" if step else "")
