"""A provider as it will be called: the user's table laid over what dsh's catalogue knows."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args
from urllib.parse import urlsplit

from outrider.config.schema import Api, Config, Effort, Provider
from outrider.core.models import catalogue
from outrider.core.models.catalogue import CatalogueModel
from outrider.core.models.credentials import key_in
from outrider.core.models.route import DEEPSEEK, DEEPSEEK_EFFORTS, Offer, family, matching
from outrider.core.models.served import served_window

DEEPSEEK_KEY = "DEEPSEEK_API_KEY"
ASSUMED_WINDOW = 128_000
_LONGEST_REPLY = 64_000  # unless the user asks for more: the budget must hold all of it in reserve
_PROTOCOLS: tuple[str, ...] = get_args(Api)  # those that dsh speaks to a server it does not know
_MAKERS = {"claude": "anthropic", "gpt": "openai", "gemini": "google"}
_UNSURE_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Model:
    id: str
    api: str
    window: int
    max_tokens: int  # the longest reply that is asked for
    images: bool
    efforts: tuple[str, ...]
    entry: CatalogueModel | None = None  # the catalogue's, for this model or its namesake
    usual_effort: str | None = None  # None where the server may refuse one that is not asked for

    @property
    def reasons_only_from_the_start(self) -> bool:
        """Of a turn. Claude's adaptive thinking has no such rule."""
        adaptive = self.entry and self.entry.compat.get("forceAdaptiveThinking")
        ruled = family(self.id) in ("deepseek", "claude") and self.api == "anthropic-messages"
        return ruled and not adaptive and "off" in self.efforts

    def offer(self, provider: str) -> Offer:
        return Offer(provider, self.id, self.efforts)


@dataclass(frozen=True)
class Endpoint:
    name: str
    table: Provider

    @cached_property
    def vendor(self) -> str | None:
        """The catalogued provider that it is, by its name or by its address."""
        if self.table.base_url and self.table.models:
            return vendor_at(self.table.base_url)
        return self.name if self.name in catalogue.vendors() else None

    @property
    def native(self) -> bool:
        """Whether dsh serves it from its own catalogue entry, which it finds by the name."""
        return self.api is None

    @cached_property
    def api(self) -> str | None:
        """The protocol that dsh must be told. None leaves each model to the catalogue's."""
        if self.table.api:
            return self.table.api
        known = catalogue.models(self.vendor or self.name)
        apis = Counter(known[id].api for id in self.table.models or known if id in known)
        if self.name in catalogue.vendors() and known.keys() >= set(self.table.models):
            return None
        if self.vendor == self.name and len({model.api for model in known.values()}) == 1:
            return None  # a new release speaks as its siblings do
        if self.vendor and not apis:
            apis = Counter(model.api for model in known.values()) if len(known) < 100 else apis
        usual = max(apis, key=apis.__getitem__, default="") if self.vendor else ""
        return usual if usual in _PROTOCOLS else "openai-completions"

    @cached_property
    def key_variable(self) -> str | None:
        """A vendor's key never goes to a server that merely bears its name."""
        own = catalogue.vendors()[self.vendor].variable if self.vendor else None
        return self.table.api_key_env or own

    @property
    def address_variable(self) -> str | None:
        """As vendors' own libraries read it. The key may well be that server's, so it counts."""
        if self.vendor != self.name or self.table.base_url or self.name == "deepseek":
            return None
        prefix, usual, _ = catalogue.vendors()[self.name].variable.partition("_API_KEY")
        return f"{prefix}_BASE_URL" if usual else None

    @property
    def base_url(self) -> str | None:
        """None: the catalogue's."""
        url = self.table.base_url or os.environ.get(self.address_variable or "", "").strip()
        url = url.rstrip("/").removesuffix("/chat/completions")
        if url and self.native and self.name == "google":
            return url.removesuffix("/openai") if urlsplit(url).path else f"{url}/v1beta"
        return url or None

    @property
    def missing(self) -> str | None:
        """The variable that must be set before it can be called."""
        if self.key_variable and not key_in(self.key_variable):
            return self.key_variable
        needed = catalogue.vendors()[self.vendor].address_variables if self.vendor else []
        placed = self.base_url or not needed or any(map(os.environ.get, needed))
        return None if placed else needed[0]

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(self.table.models or catalogue.models(self.name)))

    def model(self, id: str) -> Model:
        table, entry = self.table, self._entry(id)
        known = entry.context_window if entry else served_window(self.base_url, id)
        window = table.context_window or known or ASSUMED_WINDOW
        longest = min(entry.max_tokens, _LONGEST_REPLY) if entry else 32_768
        sibling = next(iter(catalogue.models(self.name).values()), None)
        api = self.api or (entry.api if entry and id in self._own else sibling and sibling.api)
        # OpenAI refuses tools with reasoning in this protocol, and a gateway may pass that on.
        sure = entry and not (family(id) == "gpt" and self.api == "openai-completions")
        return Model(
            id=id,
            api=api or "openai-completions",
            window=window,
            max_tokens=table.max_tokens or max(1, min(longest, window // 4)),
            images=bool(entry and "image" in entry.input) if table.images is None else table.images,
            efforts=_efforts(entry) if entry and sure else _UNSURE_EFFORTS,
            entry=entry,
            # As their makers advise for coding.
            usual_effort=("medium" if family(id) == "gpt" else "high") if sure else None,
        )

    @property
    def unsized(self) -> list[str]:
        """The models on a server of the user's own whose window only that server knows."""
        own = self.table.base_url and not (self.vendor or self.table.context_window)
        return [id for id in self.table.models if own and not self._entry(id)]

    @property
    def _own(self) -> Mapping[str, CatalogueModel]:
        return catalogue.models(self.vendor or self.name)

    def _entry(self, id: str) -> CatalogueModel | None:
        """A gateway's Claude is Claude. Open weights are not known by name: servers cut them."""
        if id in self._own and (self.vendor or self.native):
            return self._own[id]
        if "oss" in id or family(id) not in _MAKERS:
            return None
        makers = catalogue.models(_MAKERS[family(id)])
        return makers.get(matching(id, makers) or "")


def _efforts(entry: CatalogueModel) -> tuple[str, ...]:
    """An unmentioned level is there, except for the two highest."""
    usual = {level: None if level in ("xhigh", "max") else level for level in get_args(Effort)}
    levels = usual | entry.thinking_level_map if entry.reasoning else {}
    return tuple(level for level, sent in levels.items() if sent is not None)


def vendor_at(url: str) -> str | None:
    """The catalogued provider that lives at this address. None serves plain HTTP."""
    try:
        place = urlsplit(url)
    except ValueError:
        return None
    found = [
        (not f"{url}/".startswith(f"{address}/"), name)
        for name, vendor in (catalogue.vendors() if place.scheme == "https" else {}).items()
        for address in vendor.addresses
        if urlsplit(address).netloc == place.netloc and not vendor.address_variables
    ]
    return min(found)[1] if found else None


def endpoint(config: Config, name: str) -> Endpoint | None:
    if name not in config.providers and (name == DEEPSEEK or name not in catalogue.vendors()):
        return None
    return Endpoint(name, config.providers.get(name, Provider()))


_ON_DEEPSEEK = Model(
    "", "anthropic-messages", 1_000_000, 256_000, True, DEEPSEEK_EFFORTS, None, "high"
)


def model_of(config: Config, name: str) -> Model:
    """What is known of `provider/model`. One that only the host's settings name is a guess."""
    provider, _, id = name.partition("/")
    if provider == DEEPSEEK and provider not in config.providers:
        return replace(_ON_DEEPSEEK, id=id)
    return Endpoint(provider, config.providers.get(provider, Provider())).model(id)
