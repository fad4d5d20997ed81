"""Turns an agent's error into a category and a next step."""

import re

from outrider.features.delegation.outcome import Category, Failed

_CODES: dict[int, Category] = {-32000: "auth", -32003: "quota", -32004: "rate-limit"}
# Only opencode v2 names its errors; other agents pass on the provider's words. First match wins.
_SIGNS: dict[Category, str] = {
    "free-limit": r"free.?(usage|limit|tier)",
    "quota": r"quota|insufficient.(balance|credit|funds)|billing|budget-limit"
    r"|payment required|\b402\b",
    "auth": r"\bauth(entic|oriz|\b)|unauthori|forbidden|api.?key|credential|\b40[13]\b"
    r"|CatalogNotReady|no provider",
    "rate-limit": r"rate.?limit|too many requests|overloaded|\b429\b",
    "incomplete": r"output-limit",
    "model-unavailable": r"provider\.(internal|transport)|unavailable|\b(404|50[0234])\b"
    r"|model.{0,60}(not.?found|not exist)|unknown model|error: not found|server error|bad gateway",
}
_MAX_QUOTE = 1000


def provider_advice(name: str) -> str:
    return (
        f"Log in with {name} itself, or pass the provider's key in agents.{name}.env, as in "
        'DEEPSEEK_API_KEY = "$DEEPSEEK_API_KEY": an agent inherits no keys.'
    )


def from_error(name: str, said: str, code: int | None = None) -> Failed:
    """The failure behind an error that the agent `name` reported."""
    signs = (category for category, sign in _SIGNS.items() if re.search(sign, said, re.IGNORECASE))
    category = _CODES.get(code or 0) or next(signs, "error")
    another = f"choose another model in agents.{name}.model."
    advice = {
        "auth": provider_advice(name),
        "free-limit": f"Its free allowance is spent: connect a provider, or {another}",
        "quota": f"Add credit at the provider, or {another}",
        "rate-limit": f"Try again later, or {another}",
        "model-unavailable": f"Try again later, or {another}",
    }.get(category, "")
    return Failed(category, f"{name} failed: {said[:_MAX_QUOTE].rstrip('.')}. {advice}".strip())
