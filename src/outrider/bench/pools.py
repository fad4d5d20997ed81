"""Where attempts run: in threads of this process, or on the workers of a Dask cluster."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from outrider.base.errors import OutriderError, UsageError
from outrider.bench.attempt import Assignment, Attempted, perform
from outrider.workspace.sandbox.backend import backend

_LOCAL_JOBS = 2
_CONNECT_S = 15


@dataclass(frozen=True)
class Workers:
    size: int
    submit: Callable[[Assignment], Future[Attempted | None]]  # None if its worker died
    stop: Callable[[], object]  # running attempts end early, and still report what they spent


@contextmanager
def local(jobs: int | None) -> Iterator[Workers]:
    stop, size = threading.Event(), jobs or _LOCAL_JOBS
    with ThreadPoolExecutor(size) as threads:
        try:
            yield Workers(size, lambda job: threads.submit(perform, job, stop.is_set), stop.set)
        finally:
            stop.set()


@contextmanager
def cluster(address: str, jobs: int | None) -> Iterator[Workers]:
    import distributed

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # we report failures ourselves
    dask: Any = distributed  # its annotations are partial
    try:
        client = dask.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        size = jobs or sum(client.nthreads().values())
        if not size:
            raise UsageError(f"The scheduler has no workers. Start some: dask worker {address}")
        try:
            client.run(_ready)
        except Exception as error:  # whatever the worker raised, or failed to unpickle
            raise UsageError(f"A worker cannot run attempts. Is Outrider on it? {error}") from None
        executor: Executor = client.get_executor(pure=False)
        stop = dask.Event(uuid.uuid4().hex)

        def submit(job: Assignment) -> Future[Attempted | None]:
            if client.status != "running":
                raise OutriderError("The scheduler went away. The same command resumes the run.")
            return executor.submit(_once, job, dask.Event(uuid.uuid4().hex), stop)

        try:
            yield Workers(size, submit, stop.set)
        finally:
            if client.status == "running":
                stop.set()


def _ready() -> None:
    backend()


def _once(job: Assignment, begun: Any, stop: Any) -> Attempted | None:
    """Dask reruns a dead worker's tasks by itself, which would spend money behind the budget."""
    if begun.is_set():
        return None
    begun.set()
    return perform(job, stop.is_set)
