import pytest

from outrider.features.delegation.messages import RemoteUsage


@pytest.mark.parametrize(
    ("usage", "totals"),
    [
        (RemoteUsage(110, 100, 10, thought_tokens=4, cached_read_tokens=30), (100, 30, 10)),
        (
            RemoteUsage(110, 70, 6, thought_tokens=4, cached_read_tokens=30),
            (100, 30, 10),
        ),  # opencode
        (RemoteUsage(110, output_tokens=10), (100, 0, 10)),
        (RemoteUsage(110), (110, 0, 0)),
    ],
)
def test_no_reported_token_is_lost_or_counted_twice(usage, totals):
    assert usage.totals() == totals
