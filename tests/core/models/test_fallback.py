from outrider.core.models.fallback import Cooldowns
from outrider.core.models.route import Route

A, B = Route("p", "a"), Route("p", "b")


def test_a_dead_model_is_skipped_until_it_has_rested():
    now = 0
    cooldowns = Cooldowns(lambda: now)
    cooldowns.mark(Route("p", "a", effort="max"), 60)
    assert cooldowns.pick([A, B], []) == B
    assert cooldowns.pick([A, B], [B]) is None
    now = 60
    assert cooldowns.pick([A, B], []) == A


def test_a_chain_ends_even_with_no_cool_down():
    cooldowns = Cooldowns(lambda: 0)
    cooldowns.mark(A, 0)
    assert [cooldowns.pick([A, B], tried) for tried in ([], [A], [A, B])] == [A, B, None]


def test_a_step_gets_one_attempt_when_everything_is_cooling_down():
    cooldowns = Cooldowns(lambda: 0)
    cooldowns.mark(A, 60)
    cooldowns.mark(B, 30)
    assert [cooldowns.pick([A, B], tried) for tried in ([], [B])] == [B, None]
