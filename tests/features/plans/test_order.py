import pytest

from outrider.base.errors import UsageError
from outrider.features.plans.order import Order, read_order


@pytest.mark.parametrize(
    ("arguments", "order"),
    [
        ("", Order("", None, "", "")),
        ("Bob's plan\n--worktree x", Order("Bob's plan", None, "", "--worktree x")),
        ("--worktree=../a new rates --make-pr", Order("new rates", "../a", "--make-pr", "")),
        ("--make-pr --ship --worktree '~/a b'", Order("", "~/a b", "--ship", "")),
        ("rates --worktree --ship", Order("rates", "", "--ship", "")),
    ],
)
def test_options_stand_anywhere_on_the_first_line(arguments, order):
    assert read_order(arguments) == order


@pytest.mark.parametrize("line", ["--worktrees", "--worktree a --worktree b", "--pr"])
def test_other_options_are_refused(line):
    with pytest.raises(UsageError, match="It takes"):
        read_order(line)
