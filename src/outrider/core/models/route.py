"""A model with its sampling, and what can be told from a model's id."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from outrider.base.errors import UsageError

DEEPSEEK = "deepseek-official"
# The host's providers that bill by the token, each with its id in the price library.
CLOUDS = {
    DEEPSEEK: "deepseek",
    "amazon-bedrock": "aws",
    "azure-openai-responses": "azure",
    "google-vertex": "google",
    "xai": "x-ai",
    **{name: name for name in ("anthropic", "cerebras", "deepseek", "fireworks", "google", "groq")},
    **{name: name for name in ("minimax", "mistral", "moonshotai", "openai", "openrouter")},
    **{name: name for name in ("together", "zai")},
}
EditFormat = Literal["replace", "hashline", "patch"]

# First match wins: a DeepSeek distillation may carry another family's name as well.
_FAMILIES = {
    "deepseek": r"deepseek",
    "claude": r"claude|^(opus|sonnet|haiku|fable)\b",
    "gemini": r"gemini",
    "kimi": r"kimi|^k\d(p\d)?\b",
    "glm": r"glm",
    "gpt": r"gpt[-_]?(\d|oss)|^(o\d|codex)\b",
}


@dataclass(frozen=True)
class Route:
    """Everything that one request is sent with. None leaves a value to the provider."""

    provider: str
    model: str
    effort: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @classmethod
    def parse(cls, name: str) -> Self:
        """Only the first slash divides: a model's id may hold more."""
        provider, _, model = name.strip().partition("/")
        if not provider or not model:
            raise UsageError(
                f"{name!r} is not a model name. Write provider/model, "
                f"such as {DEEPSEEK}/deepseek-flash."
            )
        return cls(provider, model)


@dataclass(frozen=True)
class Offer:
    """One entry of the host's live catalogue."""

    provider: str
    model: str
    efforts: tuple[str, ...] = ()


DEEPSEEK_EFFORTS = ("off", "low", "high", "max")


def bare(model: str) -> str:
    """The id in lower case, without the `org/` that gateways put before it."""
    return model.rpartition("/")[2].lower()


def family(model: str) -> str:
    """One of deepseek, claude, gemini, kimi, glm, gpt and other."""
    return next((name for name, mark in _FAMILIES.items() if re.search(mark, bare(model))), "other")


def edit_format(setting: Literal["auto"] | EditFormat, model: str) -> EditFormat:
    """GPT models learnt the patch format, apart from the open-weight ones and those before 5."""
    if setting != "auto":
        return setting
    return "patch" if re.search(r"gpt[-_]?([5-9]|[12]\d)|^codex\b", bare(model)) else "replace"
