"""Each rule of the strict model refuses something, and lets the mended request through."""

import pytest
from request_schemas import complaint

from outrider.testing import Request
from outrider.testing.billing import PromptCache
from outrider.testing.rules import broken, mark, signature

USER = {"role": "user", "content": "Go."}
THINKING = {"type": "enabled", "budget_tokens": 1024}
TOOL = {"type": "function", "function": {"name": "t", "parameters": {}}}


def messages(model, *thoughts, id="foreign", answer=None, **body):
    use = {"type": "tool_use", "id": id, "name": "t", "input": {}}
    result = {"type": "tool_result", "tool_use_id": answer or id}
    said = [{"type": "thinking", "thinking": "Hm.", "signature": each} for each in thoughts]
    turns = [USER, {"role": "assistant", "content": [*said, use]}, {**USER, "content": [result]}]
    usual = {"model": model, "max_tokens": 9000, "stream": True, "messages": turns}
    return Request("/v1/messages", usual | body)


def completions(model, **body):
    usual = {"model": model, "stream": True, "messages": [USER], "tools": [TOOL]}
    return Request("/v1/chat/completions", usual | body)


def responses(*thoughts, **body):
    ids = {"id": "fc_1", "call_id": f"call_{mark('gpt', True)}"}
    made = {"type": "function_call", "name": "t", "arguments": "{}", **ids}
    result = {"type": "function_call_output", "call_id": ids["call_id"], "output": ""}
    said = [
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": t} for t in thoughts
    ]
    usual = {"model": "gpt-5.5", "stream": True, "input": [USER, *said, made, result]}
    return Request("/v1/responses", usual | body)


def gemini(**signed):
    made = {"functionCall": {"name": "t", "args": {}}, **signed}
    result = {"functionResponse": {"name": "t", "response": {"output": ""}}}
    turns = [("user", {"text": "Go."}), ("model", made), ("user", result)]
    contents = [{"role": role, "parts": [part]} for role, part in turns]
    return Request("/models/gemini-3.8-flash:streamGenerateContent", {"contents": contents})


CLAUDE, GPT, GEMINI = map(signature, ("claude", "gpt", "gemini"))
HAIKU, OPUS, FLASH = "claude-haiku-4-5", "claude-opus-5-5", "deepseek-flash"
MARKED = {"type": "text", "text": "S", "cache_control": {"type": "ephemeral"}}
CASES = {
    "without `tool_result`": (messages(OPUS, answer="other"), messages(OPUS)),
    "match pattern": (messages(FLASH, id="a|b"), messages(FLASH)),
    "passed back": (messages(FLASH, thinking=THINKING), messages(FLASH, "", thinking=THINKING)),
    "Invalid `signature`": (messages(OPUS, GPT), messages(OPUS, CLAUDE)),
    "must start": (messages(HAIKU, thinking=THINKING), messages(HAIKU, CLAUDE, thinking=THINKING)),
    "budget_tokens": (messages(HAIKU, thinking=THINKING, max_tokens=1024), messages(HAIKU)),
    "type.enabled": (
        messages(OPUS, thinking=THINKING),
        messages(OPUS, thinking={"type": "adaptive"}),
    ),
    "`temperature`": (messages(OPUS, temperature=0), messages(HAIKU, temperature=0)),
    "maximum allowed": (messages(OPUS, max_tokens=256_000), messages(FLASH, max_tokens=256_000)),
    "4 blocks": (messages(OPUS, system=[MARKED] * 5), messages(OPUS, system=[MARKED] * 4)),
    "'extra' was unexpected": (messages(OPUS, extra=1), messages(OPUS)),
    "Function tools": (completions("gpt-5.5", reasoning_effort="low"), completions("gpt-5.5")),
    "'max_tokens'": (completions("gpt-5.5", max_tokens=9), completions("m", max_tokens=9)),
    "$.messages[0]": (completions("gpt-5", messages=[{"role": "user"}]), completions("gpt-5")),
    "required 'reasoning'": (responses(), responses(GPT)),
    "not persisted": (responses(None), responses(GPT)),
    "'temperature'": (responses(GPT, temperature=0, reasoning={"effort": "low"}), responses(GPT)),
    '"store"': (completions("gemini-3.8-flash", store=False), completions("gemini-3.8-flash")),
    "missing a thought_signature": (gemini(), gemini(thoughtSignature=GEMINI)),
    "Corrupted": (gemini(thoughtSignature=GPT), gemini(thoughtSignature=GEMINI)),
    "$.contents[0]": (gemini(thoughtSignature=GEMINI, extra=1), gemini(thoughtSignature=GEMINI)),
}


@pytest.mark.parametrize("words", CASES)
def test_a_broken_rule_is_named(words):
    wrong, right = (broken(request) or complaint(request) for request in CASES[words])
    assert words in wrong and right is None


@pytest.mark.parametrize(
    ("model", "tokens", "marked", "cached"),
    [
        (OPUS, 2000, True, 2000),
        (OPUS, 2000, False, 0),
        (HAIKU, 2000, True, 0),
        ("gpt-5.5", 2000, False, 1920),
        ("gpt-5.5", 900, False, 0),
        ("gemini-3.8-flash", 2000, False, 0),
    ],
)
def test_each_makers_cache_has_its_own_rules(model, tokens, marked, cached):
    system = (MARKED if marked else {"type": "text"}) | {"text": "four" * tokens}
    cache = PromptCache(strict=True)
    first, second = (
        cache.bill(messages(model, system=[system], messages=[{**USER, "content": text}]))
        for text in "ab"
    )
    assert (first.cached, second.cached) == (0, cached)
    assert first.written == (cached if marked else 0)


def test_later_gpt_models_read_only_what_was_written_under_the_same_key():
    cache, system = PromptCache(strict=True), {"role": "system", "content": "four" * 2000}

    def bill(*texts, key="one", **body):
        said = [system, *({**USER, "content": text} for text in texts)]
        return cache.bill(completions("gpt-6.1-sol", messages=said, prompt_cache_key=key, **body))

    first, grown = bill("a"), bill("a", "four" * 50)
    assert first.cached == 0 and grown.cached == first.written > 2000 and 0 < grown.written < 60
    assert bill("b").cached == bill("a", key="two").cached == 0
    off = bill("a", prompt_cache_options={"mode": "explicit"})
    assert (off.cached, off.written) == (0, 0)
