"""Forking the confined child under the filter, and answering it from another thread."""

import _thread
import errno
import os

from . import attributes, entries, seccomp
from .places import Places
from .seccomp import Waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypedDict

    class Orders(TypedDict):
        opened: list[str]
        attributes: bool  # whether changes of mode, owner and times need watching
        ledger: str | None  # these three as for `Places`
        git: str | None
        scratch: str | None
        unreadable: list[str]  # regular expressions for paths
        git_attributes: str  # the same, as lines for git
        spares: str | None  # the folder for `Places.keep_spares`, if they are needed
        gate: str | None  # these two as for `Sockets`; without a gate the network is open
        proxies: list[int]


class Guard:
    def __init__(self, orders: "Orders", ruleset: int | None) -> None:
        self._orders, self._listener = orders, -1
        self._places = Places(orders["opened"], orders["ledger"], orders["git"], orders["scratch"])
        self._entries = entries.RULES if self._places.shared else {}
        self._attributes = attributes.RULES if orders["attributes"] else {}
        self._rules, self._for_32_bits = self._entries | self._attributes, seccomp.Rules()
        if orders["gate"]:
            from . import sockets

            self._sockets = sockets.Sockets(orders["gate"], orders["proxies"], self._places)
            self._rules, self._for_32_bits = self._rules | sockets.RULES, sockets.FOR_32_BITS
            self._connect = sockets.CONNECT
        self._opening: tuple[int, ...] = ()
        if orders["unreadable"]:
            from . import reading

            self._reading = reading.Reading(
                orders["unreadable"], orders["git_attributes"], self._places
            )
            self._rules, self._opening = reading.added_to(self._rules), self._reading.CALLS
        if ruleset is not None:  # under bubblewrap we own the namespace, and can look anyway
            self._rules = self._rules | seccomp.STAY_VISIBLE
        if orders["spares"] and ruleset is not None:
            try:  # noqa: SIM105 - contextlib is slow to import
                self._places.keep_spares(ruleset, orders["spares"])
            except OSError:
                pass  # new entries of /tmp can then be read only by the next shell

    def fork(self) -> int:
        """Raises OSError if the network is to be confined, and the kernel takes no filter."""
        # A filter holds for the thread that sets it, so the one that answers is started before.
        forked = _thread.allocate_lock()
        forked.acquire()
        _thread.start_new_thread(self._serve, (forked,))
        try:
            self._listener = seccomp.listen(self._rules, self._for_32_bits)
        except OSError:
            if self._orders["gate"]:
                raise
        child = os.fork()
        if child and self._listener >= 0:
            os.umask(0)  # each caller's own is applied
            forked.release()
        return child

    def _serve(self, forked: _thread.LockType) -> None:
        forked.acquire()
        while True:
            try:
                call = Waiting(self._listener)
            except OSError:
                continue  # the caller has died, or a signal came
            if call.number in self._opening:
                _reply(call, self._on_open)
            elif call.number in self._entries or call.number in self._attributes:
                _reply(call, self._on_file)
            else:
                self._on_socket(call)

    def _on_open(self, call: Waiting) -> int | None:
        result = self._reading.answer(call)
        return self._on_file(call) if result is None and entries.is_writing(call) else result

    def _on_file(self, call: Waiting) -> int | None:
        result = entries.answer(call, self._places) if call.number in self._entries else None
        if result is None and call.number in self._attributes:
            return attributes.answer(call, self._places.writable)
        return result

    def _on_socket(self, call: Waiting) -> None:
        """What may wait for a server or for the user gets a thread of its own."""
        sockets = self._sockets
        try:
            if call.number == self._connect:
                _thread.start_new_thread(_reply, (call, sockets.connect))
            elif addressed := sockets.addressed(call):
                _thread.start_new_thread(_reply, (call, lambda _: sockets.send(call, addressed)))
            else:
                call.reply(None)
        except Exception as error:
            call.reply(_failure(error))


def _reply(call: Waiting, answer: "Callable[[Waiting], int | None]") -> None:
    try:
        call.reply(answer(call))
    except Exception as error:  # unanswered, the caller would wait for ever
        call.reply(_failure(error))


def _failure(error: Exception) -> int:
    return -(getattr(error, "errno", None) or errno.EPERM)
