"""Paired statistics. The unit is always the task: repeats are averaged before they get here."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import optimize, stats

ALPHA = 0.05
DRAWS = 10_000
MIN_TASKS = 10  # below this a bootstrap interval is far narrower than the truth
_BATCH = 1000
_EDGE = 1e-9

Interval = tuple[float, float]
Conclusion = Literal["better", "worse", "equivalent", "too little data"]


def _bootstrap(samples: tuple[Sequence[float], ...], seed: int) -> Interval | None:
    """Percentile interval of one sample's mean, or of the ratio of two paired means."""
    if (n := len(samples[0])) < MIN_TASKS:
        return None
    # Plain percentiles are too narrow on few tasks; widen them as Student's t widens a normal.
    tail = stats.norm.sf(math.sqrt(n / (n - 1)) * stats.t.isf(ALPHA / 2, n - 1))

    def statistic(*drawn: np.ndarray, axis: int) -> np.ndarray:
        means: list[np.ndarray] = [sample.mean(axis) for sample in drawn]
        return means[0] / means[1] if len(means) == 2 else means[0]

    low, high = stats.bootstrap(
        samples,
        statistic,
        paired=True,
        vectorized=True,
        n_resamples=DRAWS,
        batch=_BATCH,
        confidence_level=1 - 2 * float(tail),
        method="percentile",
        rng=np.random.default_rng(seed),
    ).confidence_interval
    return float(low), float(high)


def _widest(*intervals: Interval | None) -> Interval:
    lows, highs = zip(*filter(None, intervals), strict=True)
    return min(lows), max(highs)


def _varied(values: Sequence[float]) -> bool:
    """Whether enough values stand out for resampling them to show the real uncertainty."""
    return len(values) - max(map(values.count, set(values))) >= MIN_TASKS


def rate_interval(rates: Sequence[float], seed: int) -> Interval:
    """95% interval of a pass rate: bootstrap, or Clopper-Pearson when most tasks end alike."""
    if _varied(rates) and (interval := _bootstrap((rates,), seed)):
        return interval
    n, passed = len(rates), math.fsum(rates)
    counts = (math.floor(passed), math.ceil(passed))
    exact = (stats.binomtest(k, n).proportion_ci(1 - ALPHA) for k in counts)
    return _widest(*((float(low), float(high)) for low, high in exact))


def difference_interval(differences: Sequence[float], seed: int) -> Interval:
    """95% interval of a paired difference: bootstrap, or the score interval when most tasks tie."""
    interval = _bootstrap((differences,), seed) if _varied(differences) else None
    return interval or score_interval(differences, 1 - ALPHA)


def ratio_interval(top: Sequence[float], bottom: Sequence[float], seed: int) -> Interval | None:
    """95% bootstrap interval of the ratio of two paired means."""
    return _bootstrap((top, bottom), seed) if min(bottom) > 0 else None


def mcnemar(wins: int, losses: int) -> float:
    """Exact two-sided p-value. With repeats, a task is won by the arm that passed it more often."""
    return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def wilcoxon(a: Sequence[float], b: Sequence[float]) -> float:
    differences = [x - y for x, y in zip(a, b, strict=True) if x != y]
    return float(stats.wilcoxon(differences).pvalue) if differences else 1.0


def score(differences: Sequence[float], delta: float, correction: float = 0.5) -> float:
    """Tango's z for the hypothesis that two paired rates differ by `delta`.

    Unlike a t test it does not take ties for certainty. A task passed in only some repeats counts
    as that fraction of a discordant pair, which can only overstate the variance. The continuity
    correction keeps false equivalence at or under its stated rate.
    """
    n = len(differences)
    gains = math.fsum(d for d in differences if d > 0)
    losses = -math.fsum(d for d in differences if d < 0)
    linear = -gains - losses + (2 * n - gains + losses) * delta
    root = math.sqrt(max(0.0, linear**2 + 8 * n * losses * delta * (1 - delta)))
    variance = n * ((root - linear) / (2 * n) + delta * (1 - delta))
    excess = gains - losses - n * delta
    excess = math.copysign(max(0.0, abs(excess) - correction), excess)
    return excess / math.sqrt(max(variance, _EDGE**2))


def score_interval(differences: Sequence[float], level: float) -> Interval:
    z, mean = float(stats.norm.ppf((1 + level) / 2)), math.fsum(differences) / len(differences)

    def bound(side: int) -> float:
        def gap(delta: float) -> float:
            return -side * score(differences, delta) - z

        end = side * (1 - _EDGE)
        return float(optimize.brentq(gap, mean, end) if gap(end) > 0 else side)

    return bound(-1), bound(1)


def tost(differences: Sequence[float], margin: float) -> float:
    """p-value of two one-sided tests that the difference lies within `margin` either way."""
    return float(stats.norm.sf(min(score(differences, -margin), -score(differences, margin))))


def holm(pvalues: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false positive among them all stays within ALPHA."""
    adjusted, worst = [1.0] * len(pvalues), 0.0
    for rank, index in enumerate(sorted(range(len(pvalues)), key=pvalues.__getitem__)):
        worst = max(worst, min(1.0, pvalues[index] * (len(pvalues) - rank)))
        adjusted[index] = worst
    return adjusted


def tally(differences: Sequence[float]) -> tuple[int, int]:
    """Tasks won and lost."""
    return sum(d > 0 for d in differences), sum(d < 0 for d in differences)


def verdict(differences: Sequence[float], p_different: float, p_equivalent: float) -> Conclusion:
    wins, losses = tally(differences)
    # Many narrow wins and a few heavy losses point both ways, which settles nothing.
    if p_different <= ALPHA and (wins - losses) * math.fsum(differences) > 0:
        return "better" if wins > losses else "worse"
    return "equivalent" if p_equivalent <= ALPHA else "too little data"
