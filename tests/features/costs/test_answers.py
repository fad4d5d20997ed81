import pytest

from outrider.features.costs.answers import new_limit


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("Raise it to $5", 5),
        ("raise the budget to 7.50 and finish test 3", 7.5),
        ("5", 5),
        ("ok, 12 dollars", 12),
        ("2,5 usd", 2.5),
        ("$1,000", 1000),
        ("no, make it 3", 3),
        ("raise it to 30M tokens", 30e6),
        ("提高到5美元", 5),
        ("raise it by $2", 3),
        ("$2 more", 3),
        ("another 4", 5),
        ("yes go ahead", 2),
        ("yes, and fix issue 400", 2),
        ("raise it", 2),
        ("Stop here", None),
        ("stop at $5", None),
        ("don't raise it to $5", None),
        ("would $5 do?", None),
        ("3 tests are enough", None),
        ("-5", None),
        ("", None),
    ],
)
def test_an_amount_or_a_yes_raises_the_limit(words, limit):
    assert new_limit(words, current=1, offered=2) == limit
