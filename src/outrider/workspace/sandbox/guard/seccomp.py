"""The filter that hands calls to the supervisor, and one call that waits for its answer."""

import ctypes
import errno
import os
import struct

X86 = os.uname().machine == "x86_64"
SUPPORTED = X86 or os.uname().machine == "aarch64"
CWD = -100
Step = tuple[int, int, int, int]  # an instruction of the filter
Rules = dict[int, list[Step]]  # by the number of the call

LOAD, IF_EQUAL, IF_ANY_BIT, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x45, 0x35, 0x06
ALLOW, ASK = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)
_SECCOMP, _ARCHITECTURE = (317, 0xC000003E) if X86 else (277, 0xC00000B7)
_FAST_BRANCHES, _LISTENER, _OUTLAST_SIGNALS = 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_READ_MEMORY, _WRITE_MEMORY = (310, 311) if X86 else (270, 271)
_OPEN_PROCESS, _BORROW, _X32, _PAGE = 434, 438, 0x40000000, 4096
_PRCTL, _SET_DUMPABLE = 157 if X86 else 167, 4
libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def argument(index: int, *, high: bool = False) -> Step:
    return (LOAD, 0, 0, 16 + 8 * index + 4 * high)


def refuse(code: int) -> Step:
    return (_RETURN, 0, 0, 0x50000 | code)


# Only root may look into a process that has made itself undumpable, as ssh-agent does. Its calls
# could be neither judged nor carried out, so it is told that this worked, and stays as it is.
STAY_VISIBLE: Rules = {
    _PRCTL: [
        *(argument(0), (IF_EQUAL, 0, 3, _SET_DUMPABLE), argument(1), (IF_EQUAL, 0, 1, 0)),
        *(refuse(0), ALLOW),
    ]
}


def listen(rules: Rules, for_32_bits: Rules) -> int:
    """Filter this thread and its future children. Returns the descriptor that their calls reach."""
    if not SUPPORTED:
        raise OSError(errno.ENOSYS, "this kind of processor is not supported")
    foreign = [(LOAD, 0, 0, 0), *_dispatch(for_32_bits)]
    steps = [(LOAD, 0, 0, 4), (IF_EQUAL, len(foreign), 0, _ARCHITECTURE), *foreign]
    steps += [(LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), refuse(errno.ENOSYS), *_dispatch(rules)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    listener = libc.syscall(_SECCOMP, 1, _FAST_BRANCHES | _LISTENER | _OUTLAST_SIGNALS, program)
    if listener < 0 and ctypes.get_errno() == errno.EINVAL:  # before Linux 5.19
        listener = libc.syscall(_SECCOMP, 1, _FAST_BRANCHES | _LISTENER, program)
    check(listener)
    # From Linux 6.6, the caller hands its processor straight to us, and we hand it back.
    libc.ioctl(listener, ctypes.c_ulong(_SET_FLAGS), ctypes.c_ulong(1))
    return int(listener)


def _dispatch(rules: Rules) -> list[Step]:
    steps: list[Step] = []
    for number, rule in rules.items():
        steps += [(IF_EQUAL, 0, len(rule), number), *rule]
    return [*steps, ALLOW]


_ONE, _NONE = ctypes.c_ulong(1), ctypes.c_ulong(0)
_RECEIVE_WORD, _SEND_WORD = ctypes.c_ulong(_RECEIVE), ctypes.c_ulong(_SEND)
_Question, _Page, _Span = ctypes.c_char * 80, ctypes.c_char * _PAGE, ctypes.c_ulong * 2


class Waiting:
    """A system call of a confined thread. Making one waits for the next."""

    def __init__(self, listener: int) -> None:
        question = _Question()
        check(libc.ioctl(listener, _RECEIVE_WORD, question))
        fields: tuple[int, ...] = struct.unpack("QIIiIQ6Q", question.raw)
        self._listener, self._id, self.thread, self.number = listener, *fields[:2], fields[3]
        self.arguments = fields[6:]

    def integer(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def read(self, address: int, size: int) -> bytes:
        into = _Page() if size <= _PAGE else ctypes.create_string_buffer(size)  # a new type is slow
        count = self._copy(_READ_MEMORY, into, address, size)
        return into.raw[:count]

    def write(self, address: int, data: bytes) -> None:
        self._copy(_WRITE_MEMORY, ctypes.create_string_buffer(data), address, len(data))

    def text(self, address: int) -> str:
        found, end, _ = self.read(address, _PAGE - address % _PAGE).partition(b"\0")
        if not end:
            found += self.read(address + len(found), _PAGE).partition(b"\0")[0]
        return os.fsdecode(found)

    def folder(self, descriptor: int) -> str:
        """Our way to the caller's working folder, or to one of its descriptors."""
        return f"/proc/{self.thread}/{'cwd' if descriptor == CWD else f'fd/{descriptor}'}"

    def status(self, field: str) -> str:
        with open(f"/proc/{self.thread}/status", "rb") as file:
            lines = b"\n" + file.read()
        return os.fsdecode(lines.partition(f"\n{field}:".encode())[2].split()[0])

    def borrow(self, descriptor: int) -> int:
        """Our own descriptor for one of the caller's."""
        process = check(libc.syscall(_OPEN_PROCESS, int(self.status("Tgid")), 0))
        try:
            return check(libc.syscall(_BORROW, process, descriptor, 0))
        finally:
            os.close(process)

    def give(self, descriptor: int, flags: int) -> int:
        """The caller's new descriptor for one of ours."""
        order = struct.pack("QIIII", self._id, 0, descriptor, 0, flags & os.O_CLOEXEC)
        return check(libc.ioctl(self._listener, ctypes.c_ulong(_ADD_DESCRIPTOR), order))

    def reply(self, result: int | None) -> None:
        """What the call returns, an error being negative. With None the kernel carries it out."""
        value = result or 0
        answer = struct.pack("QqiI", self._id, max(value, 0), min(value, 0), result is None)
        libc.ioctl(self._listener, _SEND_WORD, answer)

    def _copy(self, way: int, ours: "ctypes.Array[ctypes.c_char]", address: int, size: int) -> int:
        near, far = _Span(ctypes.addressof(ours), size), _Span(address, size)
        return check(libc.syscall(way, self.thread, near, _ONE, far, _ONE, _NONE))
