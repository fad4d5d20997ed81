"""What a request costs. Nothing here uses the network."""

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlsplit

from outrider.config.schema import Price, Provider
from outrider.core.models import catalogue, price_library
from outrider.core.models.providers import Endpoint
from outrider.core.models.route import CLOUDS, DEEPSEEK

BYTES_PER_TOKEN = 4  # only for estimates, where no usage was reported


def price(
    route_name: str,
    prices: Mapping[str, Price],
    at: datetime,
    providers: Mapping[str, Provider] = {},
) -> Price | None:
    """The user's price for `provider/model`, else its list price at that time, else None.

    A server of the user's own is known by its address, never by its name or its models'
    names: a self-hosted model does not cost what its namesake does.
    """
    if route_name in prices:
        return prices[route_name]
    provider, _, model = route_name.partition("/")
    table = providers.get(provider, Provider())
    known = provider if provider == DEEPSEEK else Endpoint(provider, table).vendor
    entry = catalogue.models(known).get(model) if known and known != DEEPSEEK else None
    if entry and entry.cost.input > 0 and CLOUDS.get(known or "") != "deepseek":  # varies by hour
        tiers = tuple((tier.input_tokens_above, Price(*_rates(tier))) for tier in entry.cost.tiers)
        return price_library.Listed(*_rates(entry.cost), tiers)
    vendor = CLOUDS.get(known) if known else _address(table)
    rules = price_library.rules(vendor, model) if vendor else []
    if not rules:
        return None
    return next((rule for rule in reversed(rules) if rule.holds(at)), rules[0]).price


def cost(price: Price, input: int, cached: int, cache_write: int, output: int) -> float:
    """US dollars for one request. `input` leaves out the tokens read from or written to cache."""
    if isinstance(price, price_library.Listed):
        size = input + cached + cache_write
        price = next((tier for start, tier in reversed(price.tiers) if size > start), price)
    write = price.input if price.cache_write is None else price.cache_write
    total = input * price.input + cached * price.cached + cache_write * write
    return (total + output * price.output) / 1e6


def _rates(rates: catalogue.Rates) -> tuple[float, float, float, float | None]:
    return rates.input, rates.cache_read or rates.input, rates.output, rates.cache_write or None


def _address(provider: Provider) -> str | None:
    """Without the parts that may hold a key. No vendor serves plain HTTP."""
    try:
        url = urlsplit(provider.base_url or "")
    except ValueError:
        return None
    return f"https://{url.hostname}{url.path}" if url.scheme == "https" else None
