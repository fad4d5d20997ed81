"""What a server's replies show of its real limits, where the settings overstate them."""

import re
from dataclasses import replace

from outrider.core.agent import Agent
from outrider.core.feature import ModelRequest
from outrider.core.messages import Failure, Tokens
from outrider.core.models.failures import OVERFLOW, stated_window
from outrider.core.models.prices import BYTES_PER_TOKEN
from outrider.core.models.providers import model_of
from outrider.core.models.route import DEEPSEEK, Route

_REPLY_LIMIT = re.compile(r"max_(completion_|output_)?tokens", re.I)
_SMALLEST_WINDOW, _SHORTEST_REPLY = 2000, 256  # tokens
_BYTES_IN_NO_TOKEN = 10  # on average, in any language or code


class Windows:
    def __init__(self) -> None:
        self._replies: dict[str, int] = {}  # model -> the longest reply that it can be asked for
        self._accepted: dict[str, int] = {}  # model -> bytes of the largest request that it took

    def fit(self, route: Route) -> Route:
        limit = self._replies.get(route.name)
        return replace(route, max_tokens=min(limit, route.max_tokens or limit)) if limit else route

    def learn(self, agent: Agent, failure: Failure) -> bool:
        """Whether the refusal shows that a shorter reply must be asked for."""
        if failure.code not in (OVERFLOW, "INVALID_REQUEST"):
            return False
        route = agent.route
        asked = route.max_tokens or model_of(agent.session.config, route.name).max_tokens
        if window := stated_window(failure):
            limits = [window // 4]
        else:
            named = _REPLY_LIMIT.search(failure.message)
            limits = [*map(int, re.findall(r"\b\d{3,7}\b", failure.message if named else ""))]
        if lower := [limit for limit in limits if _SHORTEST_REPLY <= limit < asked]:
            self._replies[route.name] = max(lower)
        return bool(lower)

    def crowded(self, agent: Agent, request: ModelRequest) -> bool:
        """Whether a refusal that gives no known reason is best explained by the request's size."""
        config, size = agent.session.config, request.event.size
        model, tokens = model_of(config, request.model), size // BYTES_PER_TOKEN
        if model.entry or request.event.provider == DEEPSEEK:
            return tokens > model.window // 2
        return tokens > _SMALLEST_WINDOW and size > self._accepted.get(request.model, size)

    def answered(self, agent: Agent, request: ModelRequest, usage: Tokens | None) -> None:
        """Ollama, for one, drops what does not fit and says nothing."""
        size, provider = request.event.size, request.event.provider
        self._accepted[request.model] = max(size, self._accepted.get(request.model, 0))
        table = agent.session.config.providers.get(provider)
        if not (usage and table and table.models):
            return
        read = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
        if _SMALLEST_WINDOW <= read < size // _BYTES_IN_NO_TOKEN:
            agent.warn(
                f"{request.model} seems to drop part of the conversation. Give it a larger window "
                f"(for Ollama, OLLAMA_CONTEXT_LENGTH), or set providers.{provider}.context_window."
            )
