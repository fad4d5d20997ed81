"""From attempts to findings. An `Analysis` is also what `--json` prints."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median

from msgspec import Struct

from outrider.bench import stats, traces
from outrider.bench.results import UNCHANGED, Attempt, Schedule, TraceStep
from outrider.bench.stats import Interval

_Scored = dict[str, dict[int, Attempt]]  # by task, then by repeat
_Pairs = dict[str, list[tuple[Attempt, Attempt]]]  # by task: the baseline's, then the other's
_MEASURES: dict[str, Callable[[Attempt], float]] = {
    "cost": lambda attempt: attempt.cost_usd,
    "input tokens": lambda attempt: sum(s.input_tokens + s.cached_tokens for s in attempt.steps),
    "output tokens": lambda attempt: sum(step.output_tokens for step in attempt.steps),
    "wall time": lambda attempt: attempt.wall_s,
}


class ArmSummary(Struct):
    """Amounts are means per attempt; times within an attempt are medians over all requests."""

    name: str
    description: str
    tasks: int
    attempts: int
    pass_at_1: float
    interval: Interval
    cost_usd: float
    cost_per_pass_usd: float | None
    input_tokens: float  # cached ones included
    output_tokens: float
    cache_rate: float | None
    cache_rate_first: float | None  # of each attempt's first step
    cache_rate_later: float | None
    requests: float
    wall_s: float
    first_token_s: float | None
    step_s: float | None
    tool_s: float | None
    models: dict[str, int]
    passes: dict[str, tuple[int, int]]  # by task: passed, scored


class Ratio(Struct):
    """The arm's mean over the baseline's."""

    ratio: float
    interval: Interval | None
    wilcoxon_p: float


class Alignment(Struct):
    task: str
    calls: list[tuple[str, str]]


class Comparison(Struct):
    """`arm` against `baseline`, on the attempts that both finished."""

    baseline: str
    arm: str
    tasks: int
    wins: int
    losses: int
    difference: float
    interval: Interval
    mcnemar_p: float
    holm_p: float
    tost_p: float
    tost_interval: Interval
    verdict: stats.Conclusion
    disagreement: float  # the share of paired attempts with different outcomes
    ratios: dict[str, Ratio]
    trace_distance: float
    most_divergent: Alignment


class Analysis(Struct):
    name: str
    tasks: int
    repeats: int
    planned: int
    scored: int
    spent_usd: float
    margin: float
    seed: int
    arms: list[ArmSummary]
    comparisons: list[Comparison]
    noise: list[Comparison]  # each arm's even repeats against its odd ones
    warnings: list[str]


def build(
    plan: Schedule, attempts: Sequence[Attempt], spent_usd: float, baseline: str = ""
) -> Analysis:
    baseline = baseline or next(iter(plan.arms))
    order = {task: index for index, task in enumerate(plan.task_versions)}
    scored: dict[str, _Scored] = {name: defaultdict(dict) for name in plan.arms}
    # Sorted, so that the seeded draws do not depend on which attempt happened to end first.
    for attempt in sorted(attempts, key=lambda attempt: (order[attempt.task], attempt.repeat)):
        if attempt.passed is not None:
            scored[attempt.arm][attempt.task][attempt.repeat] = attempt
    arms = [_summarise(name, tasks, plan) for name, tasks in scored.items() if tasks]
    across = {name: _across(scored[baseline], scored[name]) for name in scored if name != baseline}
    within = {name: _within(tasks) for name, tasks in scored.items()}
    report = Analysis(
        name=plan.name,
        tasks=len(order),
        repeats=plan.repeats,
        planned=len(plan.arms) * len(order) * plan.repeats,
        scored=sum(arm.attempts for arm in arms),
        spent_usd=spent_usd,
        margin=plan.margin,
        seed=plan.seed,
        arms=arms,
        comparisons=_compare([(baseline, n, pairs) for n, pairs in across.items() if pairs], plan),
        noise=_compare([(name, name, pairs) for name, pairs in within.items() if pairs], plan),
        warnings=[],
    )
    report.warnings += _warnings(report, attempts)
    return report


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _cache_rate(steps: Sequence[TraceStep]) -> float | None:
    total = sum(step.input_tokens + step.cached_tokens for step in steps)
    return sum(step.cached_tokens for step in steps) / total if total else None


def _summarise(name: str, tasks: _Scored, plan: Schedule) -> ArmSummary:
    attempts = [attempt for repeats in tasks.values() for attempt in repeats.values()]
    passes = {t: (sum(bool(a.passed) for a in r.values()), len(r)) for t, r in tasks.items()}
    rates = [passed / tried for passed, tried in passes.values()]
    means = {what: fmean(map(measure, attempts)) for what, measure in _MEASURES.items()}
    steps = [step for attempt in attempts for step in attempt.steps]
    turns = [[s for s in attempt.steps if not s.side] or attempt.steps for attempt in attempts]
    work = [step for turn in turns for step in turn]
    return ArmSummary(
        name=name,
        description=plan.arms[name],
        tasks=len(tasks),
        attempts=len(attempts),
        pass_at_1=fmean(rates),
        interval=stats.rate_interval(rates, plan.seed),
        cost_usd=means["cost"],
        cost_per_pass_usd=means["cost"] / fmean(rates) if any(rates) else None,
        input_tokens=means["input tokens"],
        output_tokens=means["output tokens"],
        cache_rate=_cache_rate(steps),
        cache_rate_first=_cache_rate([step for turn in turns for step in turn[:1]]),
        cache_rate_later=_cache_rate([step for turn in turns for step in turn[1:]]),
        requests=len(steps) / len(attempts),
        wall_s=means["wall time"],
        first_token_s=_median(step.first_token_s for step in work),
        step_s=_median(step.step_s for step in work),
        tool_s=_median(step.tool_s for step in work),
        models=dict(Counter(step.model for step in steps)),
        passes=passes,
    )


def _across(baseline: _Scored, other: _Scored) -> _Pairs:
    pairs = {
        task: [(a, other[task][repeat]) for repeat, a in repeats.items() if repeat in other[task]]
        for task, repeats in baseline.items()
        if task in other
    }
    return {task: found for task, found in pairs.items() if found}


def _within(tasks: _Scored) -> _Pairs:
    runs = {task: list(repeats.values()) for task, repeats in tasks.items() if len(repeats) > 1}
    return {task: list(zip(run[::2], run[1::2], strict=False)) for task, run in runs.items()}


def _differences(pairs: _Pairs) -> list[float]:
    """One number per task, however many repeats it had."""
    return [fmean(bool(b.passed) - bool(a.passed) for a, b in found) for found in pairs.values()]


def _ratios(pairs: _Pairs, seed: int) -> dict[str, Ratio]:
    ratios = {}
    for what, measure in _MEASURES.items():
        base, other = (
            [fmean(measure(pair[side]) for pair in found) for found in pairs.values()]
            for side in (0, 1)
        )
        if any(base) and any(other):
            interval = stats.ratio_interval(other, base, seed)
            ratios[what] = Ratio(sum(other) / sum(base), interval, stats.wilcoxon(other, base))
    return ratios


def _compare(contests: list[tuple[str, str, _Pairs]], plan: Schedule) -> list[Comparison]:
    raw = [stats.mcnemar(*stats.tally(_differences(pairs))) for _, _, pairs in contests]
    comparisons = []
    for (baseline, arm, pairs), p, holm_p in zip(contests, raw, stats.holm(raw), strict=True):
        differences, flat = _differences(pairs), [p for found in pairs.values() for p in found]
        wins, losses = stats.tally(differences)
        tost_p = stats.tost(differences, plan.margin)
        distances = [traces.distance(a.trace, b.trace) for a, b in flat]
        a, b = flat[distances.index(max(distances))]
        comparison = Comparison(
            baseline=baseline,
            arm=arm,
            tasks=len(pairs),
            wins=wins,
            losses=losses,
            difference=fmean(differences),
            interval=stats.difference_interval(differences, plan.seed),
            mcnemar_p=p,
            holm_p=holm_p,
            tost_p=tost_p,
            tost_interval=stats.score_interval(differences, 1 - 2 * stats.ALPHA),
            verdict=stats.verdict(differences, holm_p, tost_p),
            disagreement=fmean(a.passed != b.passed for a, b in flat),
            ratios=_ratios(pairs, plan.seed),
            trace_distance=fmean(distances),
            most_divergent=Alignment(a.task, traces.align(a.trace, b.trace)),
        )
        comparisons.append(comparison)
    return comparisons


def _warnings(report: Analysis, attempts: Sequence[Attempt]) -> Iterable[str]:
    if report.scored < report.planned:
        yield (
            f"{report.scored} of {report.planned} attempts are scored. The rest are left out, "
            "not counted as failures; run the experiment again to finish them."
        )
    unscored = Counter((a.arm, a.note) for a in attempts if a.passed is None)
    for (arm, note), count in unscored.most_common(5):
        yield f"{arm}, {count} not scored: {note}"
    ended = Counter((a.arm, a.note) for a in attempts if a.passed is not None)
    for (arm, note), count in ended.items():
        if note.startswith("out of"):
            yield f"{arm} ran {note} in {count} of its attempts, which were scored as they stood."
    if free := sorted({attempt.task for attempt in attempts if attempt.note == UNCHANGED}):
        yield f"These tasks pass with no change at all, so they test nothing: {', '.join(free)}."
    rates = [arm.pass_at_1 for arm in report.arms]
    if len(rates) > 1 and (min(rates) >= 0.95 or max(rates) <= 0.05):
        what = "passes" if rates[0] > 0.5 else "fails"
        yield f"Every arm {what} nearly every task, so these tasks cannot tell the arms apart."
    if report.repeats < 2:
        yield "There is no noise floor: it needs `repeats` of 2 or more."
    for noise in report.noise:
        if noise.verdict in ("better", "worse"):
            yield f"{noise.arm} differs from itself between repeats. Did the provider change?"
    for summary in report.arms:
        if not summary.requests:
            yield f"{summary.name} sent nothing through the meter, so its cost is unknown."
    if estimated := sum(step.estimated for attempt in attempts for step in attempt.steps):
        yield f"Replies without reported usage: {estimated}. Their tokens are estimated, uncached."
