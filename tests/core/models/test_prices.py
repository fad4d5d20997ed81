import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pytest
from genai_prices import Usage, calc_price

from outrider.config.schema import Price, Provider
from outrider.core.models import price_library
from outrider.core.models.prices import cost, price
from outrider.core.models.route import CLOUDS

NOON = datetime(2026, 10, 5, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "name",
    [
        "deepseek-official/deepseek-flash",
        "deepseek-official/deepseek-v4-pro",
        "deepseek-official/deepseek-chat",
        "anthropic/claude-opus-4-5",
        "openai/gpt-5.5",
        "google/gemini-3.1-pro-preview",
    ],
)
def test_costs_equal_the_librarys_at_any_time_and_size(name):
    provider, model = name.split("/")
    start = datetime(2026, 7, 1, tzinfo=timezone(timedelta(hours=8)))
    for at in (start + timedelta(days=7 * n, hours=n) for n in range(24)):  # never a weekend
        for size in (5_000, 200_000, 200_001, 400_000):
            usage = Usage(
                input_tokens=size, cache_read_tokens=3000, cache_write_tokens=1000, output_tokens=70
            )
            theirs = calc_price(
                usage, model, provider_id=CLOUDS[provider], genai_request_timestamp=at
            )
            ours = cost(price(name, {}, at), size - 4000, 3000, 1000, 70)
            assert ours == pytest.approx(float(theirs.total_price))


def test_deepseek_has_no_peak_hours_at_weekends():
    friday, name = datetime(2026, 10, 9, 2, tzinfo=UTC), "deepseek-official/deepseek-flash"
    rates = [price(name, {}, friday + timedelta(days=n)).input for n in range(4)]
    assert rates == [0.3, 0.15, 0.15, 0.3]


def test_the_users_price_wins_and_may_be_free():
    name = "deepseek-official/deepseek-flash"
    assert cost(price(name, {name: Price(0, 0, 0)}, NOON), 9, 9, 9, 9) == 0


@pytest.mark.parametrize("name", ["deepseek-official/m1", "local/gpt-5.5", "my-openai/gpt-5.5"])
def test_unknown_is_not_free(name):
    assert price(name, {}, NOON) is None


def test_the_users_provider_is_known_by_address(outrider_home):
    def at(url):
        return price("openai/gpt-5.5", {}, NOON, {"openai": Provider(base_url=url, models=["m"])})

    assert at("http://127.0.0.1:8000/v1") is at("https://gpu.test/v1?key=hunter2") is None
    assert at("https://api.openai.com/v1") == price("openai/gpt-5.5", {}, NOON) is not None
    assert "hunter2" not in (outrider_home / "cache/prices.json").read_text()


def test_the_shipped_prices_are_the_librarys():
    shipped = msgspec.json.decode(price_library.SHIPPED.read_bytes(), type=price_library.Book)
    assert shipped == price_library.shipped_book(), "python -m outrider.core.models.price_library"


def imports_library(name):
    script = (
        "import sys, datetime; from outrider.core.models.prices import price\n"
        f"assert price({name!r}, {{}}, datetime.datetime.now())\n"
        "print('genai_prices' in sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_the_library_is_imported_once_at_most(outrider_home):
    assert not imports_library("deepseek-official/deepseek-flash")
    (outrider_home / "cache").mkdir()
    (outrider_home / "cache/prices.json").write_text('{"edition":0,"rules":{"openai gpt-3.5":[]}}')
    assert not imports_library("openai/gpt-5.5")  # dsh's catalogue has it
    assert [imports_library("openai/gpt-3.5-turbo") for _ in range(2)] == [True, False]
