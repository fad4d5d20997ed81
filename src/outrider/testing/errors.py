"""Errors in the envelope and under the names that each provider gives them."""

from http import HTTPStatus

from outrider.testing.actions import HttpError, Json
from outrider.testing.request import Request

# From the error types of the `anthropic`, `openai` and `google-genai` packages.
_ANTHROPIC = {400: "invalid_request_error", 401: "authentication_error", 402: "billing_error"}
_ANTHROPIC |= {403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
_ANTHROPIC |= {529: "overloaded_error"}
_OPENAI = {400: None, 401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
_GOOGLE = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED"}
_GOOGLE |= {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def envelope(request: Request, error: HttpError) -> Json:
    status, kind = error.status, error.kind
    message = error.message or _PHRASES.get(status, "Request failed")
    if request.api == "messages":
        kind = kind or _ANTHROPIC.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    if request.api == "gemini":
        info = {"@type": "type.googleapis.com/google.rpc.RetryInfo"}
        details = [info | {"retryDelay": f"{error.retry_after:g}s"}] if error.retry_after else []
        named = {"status": kind or _GOOGLE.get(status, "INTERNAL"), "details": details}
        return {"error": {"code": status, "message": message, **named}}
    if "/" in request.model and not kind:  # OpenRouter
        return {"error": {"code": status, "message": message}}
    general = "invalid_request_error" if status < 500 else "server_error"
    code = kind or _OPENAI.get(status, general)
    return {"error": {"message": message, "type": kind or general, "param": None, "code": code}}


def overflow(request: Request, tokens: int, window: int) -> HttpError:
    """Worded as dsh's list of overflow messages has it for that provider."""
    if request.api == "gemini":
        said = f"The input token count ({tokens}) exceeds the maximum number allowed ({window})."
    elif request.api == "responses":
        said = "Your input exceeds the context window of this model."
        return HttpError(400, message=said, kind="context_length_exceeded")
    elif request.maker == "claude":
        said = f"prompt is too long: {tokens} tokens > {window} maximum"
    else:
        said = f"This model's maximum context length is {window} tokens. You requested {tokens}."
    return HttpError(400, message=said)
