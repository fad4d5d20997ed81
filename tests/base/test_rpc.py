"""The JSON-RPC peer over a real socket pair, against another peer or against raw bytes."""

import asyncio
import contextlib
import json
import random
import socket

import pytest

from outrider.base import rpc
from outrider.base.errors import OutriderError, UsageError
from outrider.base.rpc import Disconnected, Peer, RemoteError

each_framing = pytest.mark.parametrize("framing", ["lines", "headers"])


async def echo(method, params):
    return params


@contextlib.asynccontextmanager
async def connected(handler=echo, framing="lines"):
    """A serving peer, and the streams of the other end."""
    ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    peer = Peer("The other side", *ours, handler, framing)
    serving = asyncio.create_task(peer.serve())
    try:
        yield peer, *theirs
    finally:
        theirs[1].close()
        await serving


@contextlib.asynccontextmanager
async def pair(far_handler, near_handler=echo, framing="lines"):
    async with connected(near_handler, framing) as (near, reader, writer):
        far = Peer("The near side", reader, writer, far_handler, framing)
        serving = asyncio.create_task(far.serve())
        yield near, far
    await serving


def frame(message, framing):
    body = json.dumps(message, ensure_ascii=False).encode()
    if framing == "lines":
        return body + b"\r\n"
    return b"content-length:  %d\r\nContent-Type: text/json\r\n\r\n%s" % (len(body), body)


@each_framing
async def test_any_text_goes_through(framing):
    async with pair(echo, framing=framing) as (near, _):
        for value in ["a\nb\r\n\r\n\0", "Content-Length: 1\r\n\r\n", "项目\u2028😀", None, [0], {}]:
            assert await near.call("echo", value) == value
        assert await near.call("echo", {"path": "Z\udcfcrich"}) == {"path": "Z?rich"}


@each_framing
async def test_messages_arrive_whole_and_in_order_however_they_are_split(framing):
    heard, chance = [], random.Random(1)

    async def hear(method, params):
        heard.append(params)

    sent = [f"{number} 项目" for number in range(50)]
    data = b"".join(frame({"method": "m", "params": text}, framing) for text in sent)
    async with connected(hear, framing) as (_, reader, writer):
        data += frame({"id": 0, "method": "m", "params": "last"}, framing)
        while data:
            size = chance.choice([1, 2, 7, 200])
            writer.write(data[:size])
            data = data[size:]
            await asyncio.sleep(0)
        await reader.readuntil(b'"id":0,"result":null}')
    assert heard == [*sent, "last"]


async def test_calls_nest_in_both_directions():
    async def count_down(method, n):
        peer = near if method == "near" else far
        return [n, *await peer.call("far" if peer is near else "near", n - 1)] if n else []

    async with pair(count_down, count_down) as (near, far):
        assert await asyncio.gather(near.call("far", 5), far.call("near", 2)) == [
            [5, 4, 3, 2, 1],
            [2, 1],
        ]


@pytest.mark.parametrize(
    ("error", "code", "text"),
    [
        (UsageError("no such file Z\udcfc"), rpc.INVALID_PARAMS, "no such file Z?"),
        (OutriderError("broken"), rpc.INTERNAL, "broken"),
        (RemoteError("unknown", rpc.METHOD_NOT_FOUND), rpc.METHOD_NOT_FOUND, "unknown"),
        (KeyError("bug"), rpc.INTERNAL, "fail failed: KeyError: 'bug'"),
    ],
    ids=range(4),
)
async def test_a_failing_handler_answers_and_the_connection_goes_on(error, code, text):
    async def handler(method, params):
        if method == "fail":
            raise error
        return params

    async with pair(handler) as (near, _):
        with pytest.raises(RemoteError) as caught:
            await near.call("fail")
        assert (caught.value.code, str(caught.value)) == (code, text)
        assert await near.call("echo", 1) == 1


class Work:
    """A handler that never ends by itself."""

    def __init__(self):
        self.begun, self.cancelled = asyncio.Event(), asyncio.Event()

    async def __call__(self, method, params):
        if method == "echo":
            return params
        self.begun.set()
        try:
            await asyncio.Future()
        finally:
            self.cancelled.set()


async def test_cancelling_a_call_cancels_its_work_and_no_other():
    work = Work()
    async with pair(work) as (near, _):
        first, second = (asyncio.create_task(near.call("work")) for _ in range(2))
        await work.begun.wait()
        first.cancel()
        await work.cancelled.wait()
        assert await near.call("echo", 1) == 1 and not second.done()
        second.cancel()


async def test_a_request_cancelled_before_it_starts_is_still_answered():
    async with connected(Work()) as (_, reader, writer):
        writer.write(frame({"id": "a", "method": "work"}, "lines"))
        writer.write(frame({"method": rpc.CANCEL, "params": {"id": "a"}}, "lines"))
        answer = json.loads(await reader.readline())
    assert (answer["id"], answer["error"]["code"]) == ("a", rpc.CANCELLED)


async def test_a_closed_peer_fails_calls_and_ends_work():
    theirs, ours = Work(), Work()
    async with pair(theirs, ours) as (near, far):
        calls = [asyncio.create_task(peer.call("work")) for peer in (near, far)]
        await asyncio.gather(theirs.begun.wait(), ours.begun.wait())
        far.close()
        for call in (*calls, near.call("echo")):
            with pytest.raises(Disconnected, match="has stopped"):
                await call
        await asyncio.gather(theirs.cancelled.wait(), ours.cancelled.wait())
        near.notify("ignored")


@pytest.mark.parametrize(
    ("framing", "data"),
    [
        ("lines", b"Warning: this is not JSON\n"),
        ("lines", b'{"id": 1, "result": "\xff"}\n'),
        ("lines", b'{"params": ' + b"[" * 30_000 + b"\n"),
        ("lines", b"x" * 100_000),
        ("headers", b"Content-Length: -1\r\n\r\n"),
        ("headers", b"Content-Length: many\r\n\r\n"),
        ("headers", b"Content-Length: 99999999999\r\n\r\n"),
    ],
    ids=range(7),
)
async def test_an_unreadable_message_ends_the_connection(framing, data):
    async with connected(framing=framing) as (peer, _, writer):
        writer.write(data)
        with pytest.raises(Disconnected, match="The other side sent an unreadable message"):
            await peer.call("echo")


@each_framing
async def test_no_input_escapes_as_an_exception(framing):
    chance = random.Random(2)
    values = [None, 1, 1.5, "a", rpc.CANCEL, [], {}, {"id": []}, {"code": "x"}, True, 10**30]
    for _ in range(200):
        keys = chance.sample(["id", "method", "params", "result", "error"], chance.randrange(5))
        data = bytearray(frame({key: chance.choice(values) for key in keys}, framing) * 2)
        data[chance.randrange(len(data))] = chance.randrange(256)
        async with connected(framing=framing) as (peer, _, writer):
            writer.write(data[: chance.choice([None, -3])])
            writer.write_eof()
            with contextlib.suppress(Disconnected, RemoteError):
                await peer.call("echo")
        assert peer.closed.is_set()
