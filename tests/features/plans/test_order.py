import pytest

from outrider.base.errors import UsageError
from outrider.features.plans.order import Order, read_order


@pytest.mark.parametrize(
    ("arguments", "order"),
    [
        ("", Order("", "", "", "")),
        ("Bob's plan\n--worktree x", Order("Bob's plan", "", "", "--worktree x")),
        ("--worktree=../a new rates --make-pr", Order("new rates", "../a", "--make-pr", "")),
        ("--make-pr --ship --worktree '~/a b'", Order("", "~/a b", "--ship", "")),
    ],
)
def test_options_stand_anywhere_on_the_first_line(arguments, order):
    assert read_order(arguments) == order


@pytest.mark.parametrize("line", ["--worktree --ship", "--worktree a --worktree b", "--pr"])
def test_other_options_are_refused(line):
    with pytest.raises(UsageError, match="It takes"):
        read_order(line)
