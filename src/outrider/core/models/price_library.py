"""genai-prices' rules for one model, without importing it on the usual path.

The import costs a fifth of a second and tens of megabytes, so each answer is kept on disk for
as long as the library's data is the same. DeepSeek's come with the package; after upgrading
the library, `python -m outrider.core.models.price_library` writes them again.
"""

import functools
import importlib.util
import zlib
from contextlib import suppress
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.paths import home
from outrider.config.schema import Price

SHIPPED = Path(__file__).with_name("deepseek_prices.json")
_SHIPPED_MODELS = ("deepseek-flash", "deepseek-v4-flash", "deepseek-v4-pro")


class Listed(Price, frozen=True, omit_defaults=True):
    """A list price. A request with more input than a tier's start pays that tier for everything."""

    tiers: tuple[tuple[int, Price], ...] = ()


class PriceRule(msgspec.Struct, frozen=True, omit_defaults=True):
    """A price and when it holds, in UTC. The last rule that holds wins."""

    price: Listed | None
    since: date | None = None
    hours: tuple[time, time] | None = None
    weekdays: bool = False  # the hours count only from Monday to Friday

    def holds(self, at: datetime) -> bool:
        at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
        if self.weekdays and at.weekday() >= 5:
            return False
        if self.hours:
            (start, end), now = self.hours, at.timetz()
            return start <= now < end if start <= end else not end <= now < start
        return self.since is None or at.date() >= self.since


class Book(msgspec.Struct):
    edition: int
    rules: dict[str, list[PriceRule]]


def rules(vendor: str, model: str) -> list[PriceRule]:
    """`vendor` is the library's id for a provider, or its API's address. Empty if unknown."""
    return _remembered(home() / "cache" / "prices.json", vendor, model.lower())


def shipped_book() -> Book:
    return Book(_edition(), {f"deepseek {m}": _look_up("deepseek", m) for m in _SHIPPED_MODELS})


@functools.cache
def _remembered(cache: Path, vendor: str, model: str) -> list[PriceRule]:
    key = f"{vendor} {model}"
    if (found := _open(SHIPPED).rules.get(key)) is not None:
        return found
    book = _open(cache)
    if key not in book.rules:
        book.rules[key] = _look_up(vendor, model)
        with suppress(OSError):  # it is only a cache
            cache.parent.mkdir(parents=True, exist_ok=True)
            replace_file(cache, msgspec.json.encode(book))
    return book.rules[key]


def _open(path: Path) -> Book:
    with suppress(OSError, msgspec.DecodeError):
        book = msgspec.json.decode(path.read_bytes(), type=Book)
        if book.edition == _edition():
            return book
    return Book(_edition(), {})


@functools.cache
def _edition() -> int:
    """A checksum of the library's data, which is quicker to get than its version."""
    spec = importlib.util.find_spec("genai_prices")
    assert spec and spec.origin
    return zlib.crc32(Path(spec.origin).with_name("data.py").read_bytes())


def _look_up(vendor: str, model: str) -> list[PriceRule]:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import StartDateConstraint, TimeOfDateConstraint

    by = (None, vendor) if "://" in vendor else (vendor, None)
    try:
        listed = get_snapshot().find_provider_model(model, None, *by)[1]
    except LookupError:
        return []
    prices = listed.prices
    if not isinstance(prices, list):
        return [PriceRule(_listed(prices))]
    found = []
    for entry in prices:
        when = entry.constraint
        since = when.start_date if isinstance(when, StartDateConstraint) else None
        hours = (when.start_time, when.end_time) if isinstance(when, TimeOfDateConstraint) else None
        # The library says so in a comment, as its rules cannot.
        weekdays = hours is not None and "Weekends" in (listed.price_comments or "")
        found.append(PriceRule(_listed(entry.prices), since, hours, weekdays))
    return found


def _listed(prices: Any) -> Listed | None:
    fresh, cached, output = prices.input_mtok, prices.cache_read_mtok, prices.output_mtok
    if fresh is None or output is None:
        return None
    rates = (fresh, fresh if cached is None else cached, output, prices.cache_write_mtok)

    def at(size: int) -> list[Any]:
        return [None if rate is None else _rate(rate, size) for rate in rates]

    starts = sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    base = at(0)
    tiers = tuple((start, Price(*at(start + 1))) for start in starts)
    return Listed(base[0], base[1], base[2], base[3], tiers)


def _rate(rate: Any, size: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if size > tier.start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


if __name__ == "__main__":
    SHIPPED.write_bytes(msgspec.json.format(msgspec.json.encode(shipped_book()), indent=1) + b"\n")
