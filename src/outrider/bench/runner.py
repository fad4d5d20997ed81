"""Run what an experiment still lacks, within its budget."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from outrider.bench.attempt import Assignment, Attempted
from outrider.bench.experiment import Experiment
from outrider.bench.pools import Workers
from outrider.bench.results import Attempt, Results, Schedule, Started, digest

Ending = Literal["complete", "incomplete", "budget", "stopped"]
_MAX_LOSSES = 3  # per attempt, in case the attempt is what kills its workers


@dataclass
class Tally:
    done: int
    total: int
    spent_usd: float
    latest: Attempt | None = None


def plan_of(experiment: Experiment) -> Schedule:
    arms, conditions = experiment.arms, experiment.conditions
    limits = conditions.attempt_budget_usd, conditions.timeout, conditions.check_timeout
    return Schedule(
        experiment.name,
        {name: f"{arm.program}, {arm.model}" for name, arm in arms.items()},
        {name: digest(arm, limits) for name, arm in arms.items()},
        {task.id: digest(task) for task in experiment.tasks},
        [task.id for task in experiment.tasks if task.swebench],
        experiment.repeats,
        experiment.margin,
        experiment.seed,
    )


def schedule(experiment: Experiment, plan: Schedule, programs: Path) -> Iterator[Assignment]:
    """A task's arms run side by side, and take turns to go first.

    So neither a provider's drift nor a cache warmed by another arm favours one of them, and a run
    that ends early leaves whole pairs, spread over as many tasks as possible.
    """
    names = list(experiment.arms)
    for repeat in range(experiment.repeats):
        for index, task in enumerate(experiment.tasks):
            first = (index + repeat) % len(names)
            for name in names[first:] + names[:first]:
                arm, version = experiment.arms[name], plan.version(name, task.id)
                yield Assignment(name, arm, task, repeat, version, experiment.conditions, programs)


def run(
    experiment: Experiment,
    results: Results,
    pool: Workers,
    programs: Path,
    on_progress: Callable[[Tally], object] = lambda _: None,
) -> Ending:
    plan = plan_of(experiment)
    with results.writing(plan):
        jobs = list(schedule(experiment, plan, programs))
        done = {(a.arm, a.task, a.repeat) for a in results.attempts() if a.passed is not None}
        queue = deque(job for job in jobs if (job.name, job.task.id, job.repeat) not in done)
        progress = Tally(len(done), len(jobs), results.spent())
        on_progress(progress)
        stopped = _Dispatcher(experiment, results, pool, queue, progress, on_progress).drain()
        results.export_predictions()
    if stopped:
        return "stopped"
    if queue:
        return "budget"
    return "complete" if progress.done == progress.total else "incomplete"


@dataclass
class _Dispatcher:
    experiment: Experiment
    results: Results
    pool: Workers
    queue: deque[Assignment]
    progress: Tally
    on_progress: Callable[[Tally], object]

    def __post_init__(self) -> None:
        self._running: dict[Future[Attempted | None], Assignment] = {}
        self._losses = Counter[int]()
        self._allowance = self.experiment.conditions.attempt_budget_usd

    def drain(self) -> bool:
        """Work until the queue or the money runs out. True if the user interrupted."""
        try:
            self._fill()
            while self._running:
                self._collect()
                self._fill()
        except KeyboardInterrupt:
            self.pool.stop()
            while self._running:
                self._collect()
            return True
        return False

    def _fill(self) -> None:
        """An attempt starts only with its whole allowance set aside, so none is short-changed."""
        while self.queue and len(self._running) < self.pool.size:
            promised = (len(self._running) + 1) * self._allowance
            if self.progress.spent_usd + promised > self.experiment.budget_usd + 1e-9:
                return
            job = self.queue.popleft()
            self.results.add(Started(self._allowance))
            self._running[self.pool.submit(job)] = job

    def _collect(self) -> None:
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            job = self._running.pop(future)
            outcome = self._outcome(future, job)
            attempt = outcome.attempt
            log = self.results.file(attempt, "log")
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(outcome.log, encoding="utf-8")
            self.results.file(attempt, "patch").write_bytes(outcome.patch)
            self.results.add(attempt)
            self.progress.done += attempt.passed is not None
            self.progress.spent_usd += attempt.cost_usd
            self.progress.latest = attempt
            self.on_progress(self.progress)

    def _outcome(self, future: Future[Attempted | None], job: Assignment) -> Attempted:
        lost = job.blank()
        lost.cost_usd = self._allowance  # what it really spent is unknown
        try:
            if outcome := future.result():
                return outcome
        except Exception as error:  # one attempt must not take the others' results with it
            lost.note = f"The worker failed: {error!r}"
            return Attempted(lost)
        lost.note = "Its worker died."
        self._losses[id(job)] += 1
        if self._losses[id(job)] < _MAX_LOSSES:
            self.queue.appendleft(job)
        return Attempted(lost)
