"""A model with its sampling, and what can be told from a model's id."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

from outrider.base.errors import UsageError

DEEPSEEK = "deepseek-official"
# Ids in the price library, for the models that dsh's catalogue gives no price for.
CLOUDS = {
    DEEPSEEK: "deepseek",
    "amazon-bedrock": "aws",
    "azure": "azure",
    "google-vertex": "google",
    "xai": "x-ai",
    **{name: name for name in ("anthropic", "cerebras", "deepseek", "fireworks", "google", "groq")},
    **{name: name for name in ("minimax", "mistral", "moonshotai", "openai", "openrouter")},
    **{name: name for name in ("together", "zai")},
}
_RELEASE = re.compile(r"(-preview)?([-@](20\d\d-?)?[01]\d-?[0-3]\d|-latest)?$")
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


@cache
def spelling(model: str) -> str:
    """What the ids of one model have in common, whoever serves it."""
    return (
        re.sub(r"^(\w+\.)*anthropic\.", "", bare(model)).removeprefix("claude-").replace(".", "-")
    )


@cache
def undated(model: str) -> str:
    return _RELEASE.sub("", model)


def matching(wanted: str, ids: Iterable[str]) -> str | None:
    """The id that is `wanted`, or else one of its releases: `gpt-5` is not `gpt-5.5`."""
    name, release = spelling(wanted), None
    for id in ids:
        if bare(id) == bare(wanted):
            return id
        if release is None and name in (its := spelling(id), undated(its)):
            release = id
    return release


def family(model: str) -> str:
    """One of deepseek, claude, gemini, kimi, glm, gpt and other."""
    return next((name for name, mark in _FAMILIES.items() if re.search(mark, bare(model))), "other")


def edit_format(setting: Literal["auto"] | EditFormat, model: str) -> EditFormat:
    """GPT models learnt the patch format, apart from the open-weight ones and those before 5."""
    if setting != "auto":
        return setting
    return "patch" if re.search(r"gpt[-_]?([5-9]|[12]\d)|^codex\b", bare(model)) else "replace"
