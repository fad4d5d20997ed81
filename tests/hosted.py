"""The hosted providers, played on loopback by strict scripted models and reached by their keys."""

from typing import NamedTuple

KEY = "sk-fake-{}-0123456789abcdef"


class Hosted(NamedTuple):
    prefix: str  # of its variables
    path: str  # of its base URL
    lead: str
    endpoint: str
    header: str  # that carries the key


HOSTED = {
    "deepseek-official": Hosted("DEEPSEEK", "", "deepseek-flash", "/v1/messages", "x-api-key"),
    "anthropic": Hosted("ANTHROPIC", "", "claude-sonnet-5-5", "/v1/messages", "x-api-key"),
    "openai": Hosted("OPENAI", "/v1", "gpt-6.1-sol", "/v1/responses", "authorization"),
    "google": Hosted(
        "GEMINI",
        "",
        "gemini-3.1-pro-preview",
        "/v1beta/models/gemini-3.1-pro-preview:streamGenerateContent",
        "x-goog-api-key",
    ),
    "openrouter": Hosted(
        "OPENROUTER", "/api/v1", "anthropic/claude-sonnet-5.5", "/api/v1/messages", "x-api-key"
    ),
}


def host(world, provider, script=(), *, key=True, **options):
    """The address is set with the key, so that no request can leave the machine."""
    facts = HOSTED[provider]
    model = world.another_model(script, **options)
    world.setenv(**{f"{facts.prefix}_BASE_URL": model.url + facts.path})
    world.setenv(**{f"{facts.prefix}_API_KEY": KEY.format(provider) if key else ""})
    return model
