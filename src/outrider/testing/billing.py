"""A request's input tokens, split by the rules of its provider's prompt cache.

A token is taken to be four characters, and the cache works on whole tools and messages.
"""

import re
from itertools import accumulate

from outrider.testing.request import BilledTokens, Request, dumps

CHARACTERS_PER_TOKEN = 4
# The shortest prefix that is cached, and the steps in which a hit is counted. Sources:
# platform.claude.com/docs/en/build-with-claude/prompt-caching,
# ai.google.dev/gemini-api/docs/caching and developers.openai.com/api/docs/guides/prompt-caching.
_AUTOMATIC = {"gpt": (1024, 128), "gemini": (4096, 1)}
_CLAUDE_NEEDS_MORE = re.compile(r"haiku-4|opus-4.[56]")  # 4,096 tokens, not 1,024
_LOOK_BACK = 20  # blocks before a breakpoint in which Claude finds an earlier entry
_GPT_VERSION = re.compile(r"gpt-(\d+(?:\.\d)?)")
_GPT_WITH_BREAKPOINTS, _GPT_LOOKS_BACK = 5.6, 50  # that version and later; breakpoints


class PromptCache:
    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._prefixes: set[int] = set()

    def bill(self, request: Request) -> BilledTokens:
        prompt, maker = request.prompt, request.maker if self._strict else ""
        sizes = [size // CHARACTERS_PER_TOKEN for size in accumulate(map(len, prompt))]
        if maker == "claude":  # a change of thinking spoils all but the tools and system prompt
            prompt[len(request.tools) + 1] += dumps(request.body.get("thinking"))
        version = _GPT_VERSION.search(request.model) if maker == "gpt" else None
        breakpoints = version and float(version[1]) >= _GPT_WITH_BREAKPOINTS
        owner = request.model, request.body.get("prompt_cache_key") if breakpoints else None
        keys = list(accumulate(map(hash, [owner, *prompt]), lambda *two: hash(two)))[1:]
        known = [at for at, key in enumerate(keys) if key in self._prefixes]
        if maker == "claude":
            return self._at_breakpoints(request, sizes, keys, known)
        if breakpoints:
            return self._at_latest_message(request, sizes, keys, known)
        self._prefixes.update(keys)
        least, step = _AUTOMATIC.get(maker, (0, 1))
        cached = max((sizes[at] // step * step for at in known if sizes[at] >= least), default=0)
        return BilledTokens(max(1, sizes[-1] - cached), cached, 0)

    def _at_latest_message(
        self, request: Request, sizes: list[int], keys: list[int], known: list[int]
    ) -> BilledTokens:
        """Later GPT models charge for writing, and read only what a request wrote under its key.

        They write up to the last user or tool message, unless that is switched off, and up to
        marked blocks. Any other shared prefix is a miss.
        """
        items = list(enumerate(request.conversation, len(request.tools) + 1))
        marked = [at for at, item in items if '"prompt_cache_breakpoint":' in dumps(item)]
        if request.body.get("prompt_cache_options", {}).get("mode") != "explicit":
            marked = sorted({*marked, *(at for at, i in items if i["role"] in ("user", "tool"))})
        marked = [at for at in marked if sizes[at] >= _AUTOMATIC["gpt"][0]][-_GPT_LOOKS_BACK:]
        cached = max((sizes[at] for at in marked if at in known), default=0)
        written = sizes[marked[-1]] - cached if marked else 0
        self._prefixes.update(keys[at] for at in marked[-1:])
        return BilledTokens(sizes[-1] - cached - written, cached, 0, written)

    def _at_breakpoints(
        self, request: Request, sizes: list[int], keys: list[int], known: list[int]
    ) -> BilledTokens:
        """Claude caches only up to a `cache_control`, and charges for writing."""
        body, least = request.body, 4096 if _CLAUDE_NEEDS_MORE.search(request.model) else 1024
        system = body.get("system") or [m for m in body["messages"][:1] if m["role"] != "user"]
        parts = [*body.get("tools", []), system, *request.conversation]
        marked = [at for at, part in enumerate(parts) if '"cache_control":' in dumps(part)]
        marked = [at for at in marked if sizes[at] >= least]
        contents = (part.get("content") if isinstance(part, dict) else None for part in parts)
        blocks = list(accumulate(len(each) if isinstance(each, list) else 1 for each in contents))
        found = (a for a in known if any(0 <= blocks[b] - blocks[a] <= _LOOK_BACK for b in marked))
        cached = max((sizes[at] for at in found), default=0)
        written = sizes[marked[-1]] - cached if marked else 0
        self._prefixes.update(keys[at] for at in marked)
        return BilledTokens(sizes[-1] - cached - written, cached, 0, written)
