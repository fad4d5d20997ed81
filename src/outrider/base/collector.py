"""Python's garbage collector, set for a program that imports a great deal and keeps it."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def seldom_collecting() -> Iterator[None]:
    """Around a whole program. By default its modules are searched often, and again at exit."""
    gc.set_threshold(100_000)
    yield
    gc.freeze()
