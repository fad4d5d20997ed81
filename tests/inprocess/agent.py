"""dsh's agent loop, as the bridge in hosts/dsh/plugin/events.mjs presents it to `Loop`."""

import asyncio
import itertools
import json
import logging

import msgspec

from inprocess import provider
from inprocess.log import Entry
from outrider.base.errors import OutriderError
from outrider.core import messages as p

SUMMARISE = "Act as a compaction engine."  # by which the scripted model knows the request
_call_ids = itertools.count(1)


class Failed(Exception):
    """The model's request failed for good. The argument is the `Failure`."""


class HostedAgent:
    def __init__(self, host, info, log):
        self.host, self.loop, self.info, self.log = host, host.loop, info, log
        self._turn = None
        self._sent = []  # the context of the last request

    async def say(self, kind, text):
        """Run a turn. Cancelling the caller aborts it."""
        await self.idle()
        self._turn = asyncio.create_task(self._take_turn([Entry.of(kind, text)]))
        try:
            await self.idle()
        except asyncio.CancelledError:
            await self.cancel()
            raise

    async def idle(self):
        if self._turn:
            await asyncio.wait([self._turn])

    async def cancel(self):
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()
        await self.idle()

    async def compact(self):
        if len(self.log.context) < 2 or not self.log.offer:
            return False
        reply = await self._request([*self.log.context, Entry.of(p.USER, SUMMARISE)], "compaction")
        if not reply.failure:
            self.log.compact(reply.text)
        return not reply.failure

    async def _take_turn(self, incoming):
        reason, failure = "completed", None
        try:
            for number in itertools.count(1):
                if not await self._step(number, incoming):
                    notes = await self.loop.finish(p.AgentEvent(self.info.id))
                    if not notes:
                        break
                    incoming = [_entry(note) for note in notes]
                else:
                    incoming = []
        except asyncio.CancelledError:
            reason = "aborted"
        except Failed as failed:
            reason, failure = "error", failed.args[0]
        except Exception as error:
            if not isinstance(error, OutriderError):
                logging.exception("The turn failed")
            reason, failure = "error", p.Failure(message=str(error))
        self.log.settled = [*self.log.context]
        self.host.notify(self.loop.ended(p.EndedEvent(self.info.id, reason, failure)))

    async def _step(self, number, incoming):
        """Whether the model called tools."""
        window = self.host.window(self.log.offer)
        if window and _size(self.log.context) // 4 > window * 3 // 4:
            await self.compact()
        messages = [p.Incoming(entry.kind, entry.text) for entry in incoming]
        plan = await self.loop.step(p.StepEvent(self.info, number, messages, self.log.history()))
        self.log.offer, self.log.system = plan.offer, plan.system
        self.log.add(*(incoming[m] if isinstance(m, int) else _entry(m) for m in plan.messages))
        reply = await self._reply()
        entry = Entry.of("assistant", reply.text) if reply.text else Entry("assistant", [])
        entry.blocks += reply.calls
        self.log.add(entry)
        self.log.replied = True
        await self._run_calls(reply.calls)
        return bool(reply.calls)

    async def _reply(self):
        compacted = False
        while (reply := await self._request(self.log.context)).failure:
            failure = reply.failure
            event = p.FailureEvent(**msgspec.structs.asdict(failure), agent=self.info.id)
            if offer := await self.loop.failure(event):
                self.log.offer = offer
            elif failure.code != "CONTEXT_WINDOW_EXCEEDED" or compacted:
                raise Failed(failure)
            else:
                compacted = True
                await self.compact()
        return reply

    async def _request(self, context, purpose=None):
        route, tools = self.log.offer.route, self.log.offer.listed
        body = provider.body(route, self.log.system, tools, context)
        rewritten = context[: len(self._sent)] != self._sent
        self._sent = self._sent if purpose else [*context]
        event = p.RequestEvent(
            agent=self.info,
            provider=route.provider,
            model=route.model,
            size=len(json.dumps(body)),
            rewritten=rewritten,
            purpose=purpose,
            max_tokens=route.max_tokens,
        )
        id, reply = await self.loop.request(event), provider.Reply()

        async def on_delta(kind, text):
            await self.loop.delta(p.DeltaEvent(id, kind, text))

        try:
            await provider.send(self.host.providers.get(route.provider), body, reply, on_delta)
        except asyncio.CancelledError:
            reply.finish = "aborted"
            if reply.text and not purpose:
                self.log.add(Entry.of("assistant", reply.text))
            raise
        finally:
            await self.loop.response(p.ResponseEvent(id, reply.usage, reply.finish, reply.failure))
        return reply

    async def _run_calls(self, calls):
        """Neighbours that may run beside others do; the results keep the order of the calls."""
        replies = {}

        async def run(call):
            arguments = json.dumps(call["input"])
            event = p.ToolEvent(self.info.id, next(_call_ids), call["name"], arguments)
            try:
                replies[call["id"]] = await self.loop.tool(event)
            except OutriderError as error:
                replies[call["id"]] = p.ToolReply(f"Error: {error}", True, {})

        try:
            for _, batch in itertools.groupby(
                calls, lambda c: self.log.offer.own.get(c["name"]) or c
            ):
                async with asyncio.TaskGroup() as group:
                    for call in batch:
                        group.create_task(run(call))
        finally:
            for call in calls:
                reply = replies.get(call["id"], p.ToolReply("Error: tool call aborted", True, {}))
                result = {"tool_use_id": call["id"], "content": reply.text}
                self.log.add(
                    Entry("tool", [{"type": "tool_result", **result, "is_error": reply.failed}])
                )


def _entry(note):
    return Entry.of("outrider", note.text, note.topic, note.digest)


def _size(entries):
    return len(json.dumps([entry.blocks for entry in entries]))
