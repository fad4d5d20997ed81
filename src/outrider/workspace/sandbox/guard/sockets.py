"""Lets a connection or a datagram go only where the sandbox's owner says.

The supervisor makes each connection itself, on the caller's socket and with its own copy of the
address, so the caller cannot change its mind after the look.
"""

import _socket
import errno
import os
import struct

from .places import Places
from .seccomp import (
    ALLOW,
    ASK,
    IF_ANY_BIT,
    IF_EQUAL,
    X86,
    Rules,
    Step,
    Waiting,
    argument,
    check,
    libc,
    refuse,
)

_SOCKET, CONNECT, _SEND_TO, _SEND, _SEND_MANY = (
    (41, 42, 44, 46, 307) if X86 else (198, 203, 206, 211, 269)
)
_UNIX, _IP4, _IP6, _NETLINK, _CIPHERS = 1, 2, 10, 16, 38
_RING, _FAST_OPEN, _DNS = 425, 0x20000000, 53
_GPG = ("/S.gpg-agent", "/S.keyboxd")
_MAPPED = bytes(10) + b"\xff\xff"


def _one_of(index: int, *values: int) -> list[Step]:
    """Allows the call if the argument has one of the values, and goes on otherwise."""
    return [argument(index), *(step for v in values for step in ((IF_EQUAL, 0, 1, v), ALLOW))]


def _no_fast_open(flags: int) -> list[Step]:
    """With that flag a send would connect."""
    return [argument(flags), (IF_ANY_BIT, 0, 1, _FAST_OPEN), refuse(errno.EOPNOTSUPP)]


RULES: Rules = {
    _SOCKET: [
        *_one_of(0, _UNIX, _NETLINK, _CIPHERS),
        *((IF_EQUAL, 2, 0, _IP4), (IF_EQUAL, 1, 0, _IP6), refuse(errno.EAFNOSUPPORT)),
        *(argument(1), (IF_ANY_BIT, 0, 1, 0b1100), refuse(errno.EPROTONOSUPPORT)),  # SCTP, packets
        *_one_of(2, 0, 1, 6, 17, 58),  # the default, ICMP, TCP, UDP and ICMPv6
        refuse(errno.EPROTONOSUPPORT),
    ],
    CONNECT: [ASK],
    _SEND_TO: [  # without an address it is a plain `send`
        *_no_fast_open(3),
        *(argument(4), (IF_EQUAL, 0, 3, 0), argument(4, high=True), (IF_EQUAL, 0, 1, 0)),
        *(ALLOW, ASK),
    ],
    _SEND: [*_no_fast_open(2), ASK],
    _SEND_MANY: [*_no_fast_open(3), ASK],
    _RING: [refuse(errno.ENOSYS)],  # io_uring would make these calls unseen
}
FOR_32_BITS: Rules = {
    number: [refuse(errno.ENOSYS)]
    for number in (*((102, 359, 360, 362) if X86 else (281, 283, 288)), _RING)
}


class Sockets:
    def __init__(self, gate: str, proxies: list[int], places: Places) -> None:
        """`gate` is the owner's socket. `proxies` are the loopback ports that lead further."""
        self._gate, self._onward, self._places = gate, {_DNS, *proxies}, places

    def connect(self, call: Waiting) -> int | None:
        given = call.read(call.arguments[1], min(call.arguments[2] & 0xFFFF, 128))
        held: list[int] = []
        try:
            address = self._judge(call, given, "connect", held)
            try:
                held.append(call.borrow(call.integer(0)))
            except PermissionError:  # Docker's default profile forbids it
                self._let_go(call, call.arguments[1], given, address)
                return None
            if given[2:4] == _DNS.to_bytes(2):  # a resolver checks who answers
                self._let_go(call, call.arguments[1], given, address)
            return check(libc.connect(held[-1], address, len(address)))
        finally:
            for descriptor in held:
                os.close(descriptor)

    def addressed(self, call: Waiting) -> list[tuple[int, bytes]]:
        """Each address that a send names, with its place in the caller's memory."""
        if call.number == _SEND_TO:
            named = [(call.arguments[4], call.arguments[5])]
        else:
            count = min(call.arguments[2] & 0xFFFFFFFF, 1024) if call.number == _SEND_MANY else 1
            headers = call.read(call.arguments[1], max(64 * count - 8, 0))
            named = [struct.unpack_from("PI", headers, at) for at in range(0, len(headers), 64)]
        return [(at, call.read(at, min(size & 0xFFFF, 128))) for at, size in named if at and size]

    def send(self, call: Waiting, addressed: list[tuple[int, bytes]]) -> None:
        held: list[int] = []
        try:
            for at, given in addressed:
                self._let_go(call, at, given, self._judge(call, given, "send", held))
        finally:
            for descriptor in held:
                os.close(descriptor)

    def _let_go(self, call: Waiting, at: int, given: bytes, address: bytes) -> None:
        if address != given and given[0] != _UNIX:
            call.write(at, address)
        elif given[0] == _UNIX and address[2:3] == b"/" and not address.startswith(b"/proc/", 2):
            raise OSError(errno.ECONNREFUSED, "it cannot be led to another socket here")

    def _judge(self, call: Waiting, given: bytes, how: str, held: list[int]) -> bytes:
        """The address to use in place of `given`. Raises OSError to refuse."""
        family = int.from_bytes(given[:2], "little")
        if family == _UNIX:
            return given[:2] + self._local(call, given[2:], held)
        if family == _IP6:
            host = given[8:24].removeprefix(_MAPPED)
        elif family == _IP4 or (family == 0 and how == "send"):  # which UDP takes for IPv4
            host = given[4:8]
        else:
            return given
        if len(given) < (24 if family == _IP6 else 8):
            raise OSError(errno.EINVAL, "the address is too short")
        port = int.from_bytes(given[2:4])
        loopback = not any(host) or (host[0] == 127 if len(host) == 4 else host == (1).to_bytes(16))
        if loopback and port not in self._onward:
            return given
        protocol = os.getxattr(call.folder(call.integer(0)), "system.sockprotoname")
        kind = "tcp" if protocol.startswith(b"TCP") else "udp" if how == "connect" else "send"
        reply = self._ask(kind, given[2:4] + host)
        port_bytes, host = reply[:2], reply[2:]
        if family == _IP6:
            return given[:2] + port_bytes + given[4:8] + (_MAPPED + host)[-16:] + given[24:]
        return given[:2] + port_bytes + host + given[8:]

    def _local(self, call: Waiting, name: bytes, held: list[int]) -> bytes:
        if name[:1] in (b"", b"\0"):  # an abstract name, which no file stands for
            return self._ask("unix", name)
        given = os.fsdecode(name.partition(b"\0")[0])
        if given.endswith(_GPG) and (other := self._ask("gpg", os.fsencode(given))) != b"\0":
            return other
        start = f"/proc/{call.thread}/{'root' if given.startswith('/') else 'cwd'}"
        held.append(os.open(f"{start}/{given}", os.O_PATH))
        pinned = f"/proc/self/fd/{held[-1]}"
        path = os.readlink(pinned)
        if not os.path.samestat(os.fstat(held[-1]), os.stat(path)):
            raise OSError(errno.ECONNREFUSED, "the caller has mounted it there")
        if not self._places.writable(path):
            self._ask("unix", os.fsencode(path))
        return pinned.encode()

    def _ask(self, kind: str, address: bytes) -> bytes:
        """One line each way, with addresses in hexadecimal. An answer may be an error's number."""
        line = _socket.socket(_socket.AF_UNIX)
        try:
            line.connect(self._gate)
            line.sendall(f"{kind} {address.hex()}\n".encode())
            allowed, _, reply = line.recv(4096).decode().partition(" ")
        finally:
            line.close()
        if allowed != "yes":
            raise OSError(int(reply or errno.ENETUNREACH), "refused")
        return bytes.fromhex(reply)
