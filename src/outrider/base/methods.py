"""A table of JSON-RPC methods whose parameters are checked against a struct."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec

from outrider.base.rpc import METHOD_NOT_FOUND, RemoteError

P = TypeVar("P")


class Methods:
    def __init__(self) -> None:
        self._table: dict[str, tuple[type, Callable[[Any], Awaitable[object]]]] = {}

    def add(self, name: str, params: type[P], handler: Callable[[P], Awaitable[object]]) -> None:
        self._table[name] = (params, handler)

    async def __call__(self, name: str, params: Any) -> object:
        if name not in self._table:
            raise RemoteError(f"Outrider has no method {name!r}.", METHOD_NOT_FOUND)
        kind, handler = self._table[name]
        return await handler(msgspec.convert(params, kind))
