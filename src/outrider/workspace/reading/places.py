"""A named stretch of a file, which `read` can be asked for."""

from typing import NamedTuple


class Definition(NamedTuple):
    name: str  # with those around it, as in Cart.total
    lines: range  # counted from 1
    outlined: bool = True  # named when a long file is opened
