"""The statistics agree with statsmodels, and err at their stated rate in simulation."""

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint, proportions_ztest

from outrider.bench import stats

GAP = 0.1
CEILING = stats.ALPHA + 0.014  # two standard errors of a simulation of 1,000 runs


def pairs(wins, losses, ties):
    return [1.0] * wins + [-1.0] * losses + [0.0] * ties


def simulate(tasks, repeats, runs, gap=0.0):
    """Per-task differences of two arms whose true pass rates differ by `gap`.

    Each arm has its own strengths, so repeats of one task are strongly correlated.
    """
    rng = np.random.default_rng(0)
    chances = rng.beta(0.4, 0.4, (2, runs, tasks))
    chances[1] *= 1 + 2 * gap
    a, b = rng.binomial(repeats, chances)
    return ((b - a) / repeats).tolist()


@pytest.mark.parametrize(("wins", "losses"), [(0, 1), (6, 0), (3, 11), (20, 20), (40, 21)])
def test_mcnemar_and_the_score_test_match_statsmodels(wins, losses):
    table = [[30, wins], [losses, 5]]
    assert stats.mcnemar(wins, losses) == pytest.approx(mcnemar(table).pvalue)
    z = stats.score(pairs(wins, losses, 35), 0, correction=0)
    assert z**2 == pytest.approx(mcnemar(table, exact=False, correction=False).statistic)


def test_at_the_margin_without_losses_the_score_test_is_the_binomial_one():
    expected, _ = proportions_ztest(2, 100, 0.05, prop_var=0.05)
    assert stats.score(pairs(2, 0, 98), 0.05, correction=0) == pytest.approx(expected)


def test_holm_and_exact_intervals_match_statsmodels():
    values = [0.04, 0.001, 0.03, 0.8]
    assert stats.holm(values) == pytest.approx(multipletests(values, method="holm")[1])
    for passed in (0, 7, 8):
        rates = [1.0] * passed + [0.0] * (8 - passed)
        exact = proportion_confint(passed, 8, method="beta")
        assert stats.rate_interval(rates, 0) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        (pairs(0, 0, 1), "too little data"),
        (pairs(0, 0, 61), "too little data"),
        (pairs(0, 0, 70), "equivalent"),
        (pairs(5, 0, 0), "too little data"),
        (pairs(6, 0, 0), "better"),
        (pairs(1, 12, 40), "worse"),
        ([0.1] * 20 + [-1.0] * 4, "too little data"),
    ],
)
def test_verdicts(differences, verdict):
    p = stats.mcnemar(*stats.tally(differences))
    assert stats.verdict(differences, p, stats.tost(differences, 0.05)) == verdict
    low, high = stats.score_interval(differences, 0.9)
    assert low < high
    assert (low > -0.05 and high < 0.05) == (stats.tost(differences, 0.05) < stats.ALPHA)


def false_differences(runs):
    return np.mean([stats.mcnemar(*stats.tally(run)) <= stats.ALPHA for run in runs])


def false_differences_counting_repeats(runs, repeats):
    counts = ([round(repeats * sum(max(0, s * d) for d in run)) for s in (1, -1)] for run in runs)
    return np.mean([stats.mcnemar(*count) <= stats.ALPHA for count in counts])


def false_equivalences(runs):
    return np.mean([stats.tost(run, GAP) <= stats.ALPHA for run in runs])


def coverage(runs):
    intervals = (stats.difference_interval(run, 0) for run in runs)
    return np.mean([low <= -GAP <= high for low, high in intervals])


def test_false_differences_stay_at_the_stated_rate_although_repeats_are_correlated():
    runs = simulate(tasks=100, repeats=5, runs=1000)
    assert 0.025 < false_differences(runs) <= CEILING
    assert false_differences_counting_repeats(runs[:200], 5) > 0.15


@pytest.mark.parametrize("repeats", [1, 3])
def test_false_equivalence_stays_at_the_stated_rate(repeats):
    assert 0.005 < false_equivalences(simulate(400, repeats, runs=1000, gap=-GAP)) <= CEILING


@pytest.mark.parametrize("tasks", [8, 40])
def test_intervals_cover_the_truth(tasks):
    assert coverage(simulate(tasks, 3, runs=200, gap=-GAP)) >= 0.92


if __name__ == "__main__":  # the table in docs/experiments.md
    for tasks, repeats in [(10, 3), (30, 3), (50, 1), (100, 5), (400, 1)]:
        same, apart = simulate(tasks, repeats, 4000), simulate(tasks, repeats, 4000, -GAP)
        rates = [false_differences(same), false_differences_counting_repeats(same, repeats)]
        rates += [false_equivalences(apart), coverage(apart[:1000])]
        print(f"| {tasks} × {repeats} |", *(f"{rate:.1%} |" for rate in rates))
