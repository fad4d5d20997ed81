"""What providers refuse, beyond the shape of a request. Each rule names its source.

Whose rules hold is read from the model's name. The ids and signatures that the scripted model
gives out say whose they are, so a conversation may move from one server to another.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from outrider.testing.actions import Json
from outrider.testing.request import Request, dumps

_MAKERS = ("", "deepseek", "claude", "gpt", "gemini")
_NO_SIGNATURE = "skip_thought_signature_validator"


def signature(maker: str) -> str:
    return base64.b64encode(f"signed by {maker}".encode()).decode()


def mark(maker: str, thought: bool) -> str:
    """Begins the ids in a reply."""
    return f"{_MAKERS.index(maker)}{thought:d}"


@dataclass
class _Step:
    """One reply of the model's, with the results that followed it."""

    calls: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    thoughts: list[Json] = field(default_factory=list)
    signature: str | None = None  # Gemini's, on the first call
    current: bool = True  # the user has not spoken since

    def by(self, maker: str, *, thought: bool | None = None) -> bool:
        ways = (False, True) if thought is None else (thought,)
        return any(f"_{mark(maker, way)}" in id[:8] for id in self.calls[:1] for way in ways)


def _steps(request: Request) -> list[_Step]:
    steps, replying = [_Step()], False
    for message in request.conversation:
        content, role = message.get("content"), message["role"]
        blocks = content if isinstance(content, list) else []
        if role == "assistant" and not replying:
            steps.append(_Step())
        step, replying = steps[-1], role == "assistant"
        for call in [*message.get("tool_calls", []), *_of(blocks, "tool_use", "function_call")]:
            extra = call.get("extra_content", {}).get("google", {})
            if not step.calls:
                step.signature = call.get("signature") or extra.get("thought_signature")
            step.calls.append(call.get("call_id") or call.get("id") or "")
        step.thoughts += _of(blocks, "thinking", "reasoning") + message.get("reasoning_details", [])
        step.thoughts += [{}] * ("reasoning_content" in message)
        results = _of([message, *blocks], "tool_result", "function_call_output")
        step.results += [each.get("tool_use_id") or each.get("call_id") or "" for each in results]
        step.results += [message["tool_call_id"]] if "tool_call_id" in message else []
        if role == "user" and not results:
            for earlier in steps:
                earlier.current = False
    return steps


def _of(blocks: list[Json], *kinds: str) -> list[Json]:
    return [block for block in blocks if block.get("type") in kinds]


def broken(request: Request) -> str | None:
    """The provider's complaint, if it would have one."""
    if not request.maker:
        return None
    steps = _steps(request)
    own = {"deepseek": _deepseek, "claude": _claude, "gpt": _gpt, "gemini": _gemini}[request.maker]
    return next(_pairing(request, steps), None) or next(own(request, steps), None)


def _pairing(request: Request, steps: list[_Step]) -> Iterator[str]:
    """github.com/anthropics/claude-code/issues/8210, github.com/continuedev/continue/pull/11785"""
    for step in steps:
        if unanswered := [id for id in step.calls if id not in step.results]:
            yield f"`tool_use` ids were found without `tool_result` blocks after: {unanswered}"
        if sorted(step.results) != sorted(step.calls):
            yield f"No tool call found for function call output: {step.results}"
    ids = [id for step in steps for id in step.calls]
    if request.api == "messages" and len(set(ids)) < len(ids):
        yield "`tool_use` ids must be unique"
    # The pattern is the one that dsh's Anthropic client rewrites ids to fit.
    if request.api == "messages" and not all(re.fullmatch(r"[\w-]+", id, re.A) for id in ids):
        yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"


def _deepseek(request: Request, steps: list[_Step]) -> Iterator[str]:
    # api-docs.deepseek.com/guides/thinking_mode, github.com/deepseek-ai/DeepSeek-V3/issues/1376
    if request.body.get("thinking", {}).get("type") != "enabled":
        return
    for step in steps:
        foreign = step.calls and step.current and not step.by("deepseek")
        if not step.thoughts and (foreign or step.by("deepseek", thought=True)):
            yield "The `content[].thinking` in the thinking mode must be passed back to the API."


def _claude(request: Request, steps: list[_Step]) -> Iterator[str]:
    body, thinking = request.body, request.body.get("thinking", {})
    # github.com/anthropics/claude-code/issues/10627
    thoughts = (thought for step in steps for thought in step.thoughts if thought)
    if any(thought.get("signature") != signature("claude") for thought in thoughts):
        yield "Invalid `signature` in `thinking` block"
    # docs.perplexity.ai/docs/orchestrator/reasoning-and-caching
    wrong = {"enabled": r"-5.5", "adaptive": r"-4.5"}.get(thinking.get("type"))
    if wrong and re.search(wrong, request.model):
        yield f'"thinking.type.{thinking["type"]}" is not supported for this model.'
    # The `anthropic` package's notes on `budget_tokens`; github.com/RooCodeInc/Roo-Code/pull/10351
    opening = next((step for step in steps if step.current and step.calls), None)
    if thinking.get("type") == "enabled":
        if not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
            yield "`budget_tokens` must be at least 1024, and less than `max_tokens`"
        own = opening and opening.by("claude", thought=False)
        if opening and not (opening.thoughts or own):
            yield "When `thinking` is enabled, a final `assistant` message must start with it."
    # The models are those that dsh's catalogue marks with `supportsTemperature: false`.
    fixed = re.search(r"opus-(4.[7-9]|5)|-5.5", request.model)
    if "temperature" in body and (fixed or thinking.get("type") in ("enabled", "adaptive")):
        yield "`temperature` is not supported for this model, or with thinking."
    if body.get("max_tokens", 0) > 128_000:  # the highest in dsh's catalogue
        yield "max_tokens is above the maximum allowed number of output tokens"
    # platform.claude.com/docs/en/build-with-claude/prompt-caching
    if dumps(body).count('"cache_control":') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."


def _gpt(request: Request, steps: list[_Step]) -> Iterator[str]:
    body = request.body
    effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
    direct, reasons = "/" not in request.model, effort not in (None, "none")
    # github.com/openai/openai-openapi/issues/541
    recent = re.search(r"gpt-(5\.[4-9]|[6-9])", request.model)
    if request.api == "completions" and direct and recent and reasons and request.tools:
        yield "Function tools with reasoning_effort are not supported in /v1/chat/completions."
    # The `openai` package's notes on `max_tokens` and reasoning models.
    if request.api == "completions" and direct and recent and "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    # github.com/vercel/ai/issues/10932, which quotes OpenAI's guide
    if reasons and "temperature" in body:
        yield "Unsupported parameter: 'temperature' is not supported with this model."
    # github.com/TanStack/ai/issues/1212, github.com/continuedev/continue/pull/11785
    items = body["input"] if isinstance(body.get("input"), list) else []
    kept = {call["call_id"] for call in _of(items, "function_call") if call.get("id")}
    if any(s.by("gpt", thought=True) and s.calls[0] in kept and not s.thoughts for s in steps):
        yield "An item of type 'function_call' was provided without its required 'reasoning' item."
    if any(item.get("encrypted_content") != signature("gpt") for item in _of(items, "reasoning")):
        yield "Item not found. Items are not persisted when `store` is set to false."


def _gemini(request: Request, steps: list[_Step]) -> Iterator[str]:
    if request.api == "messages" or "/" in request.model:  # a gateway sees to these
        return
    if "store" in request.body:  # github.com/earendil-works/pi/issues/4891
        yield 'Invalid JSON payload received. Unknown name "store": Cannot find field.'
    # ai.google.dev/gemini-api/docs/thought-signatures
    for step in steps:
        if step.calls and step.current and not step.signature and "gemini-2" not in request.model:
            yield "Function call is missing a thought_signature in functionCall parts."
        if step.signature not in (None, _NO_SIGNATURE, signature("gemini")):
            yield "Corrupted thought signature."
