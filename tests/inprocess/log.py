"""What dsh would keep of one agent's conversation."""

import json
from dataclasses import dataclass, field

from outrider.core.messages import USER, History, Offering
from outrider.core.results import Said


@dataclass(eq=False)
class Entry:
    kind: str  # user, outrider, assistant, tool, summary or parent
    blocks: list
    topic: str | None = None
    digest: str | None = None

    @classmethod
    def of(cls, kind, text, topic=None, digest=None):
        return cls(kind, [{"type": "text", "text": text}], topic, digest)

    @property
    def role(self):
        return "assistant" if self.kind == "assistant" else "user"

    @property
    def text(self):
        return "\n".join(block["text"] for block in self.blocks if block["type"] == "text")


@dataclass
class Log:
    entries: list = field(default_factory=list)  # all that was ever said
    context: list = field(default_factory=list)  # what compaction has left of it
    settled: list = field(default_factory=list)  # the context when the last turn ended
    epoch: int = 0
    replied: bool = False
    offer: Offering | None = None  # this and `system` are those of the latest step
    system: str = ""

    def add(self, *entries):
        self.entries += entries
        self.context += entries

    def fork(self):
        """As in dsh, a fork gets only the turns that have ended."""
        replied = any(entry.kind == "assistant" for entry in self.settled)
        return Log([*self.settled], [*self.settled], [*self.settled], self.epoch, replied)

    def compact(self, summary):
        self.context = [Entry.of("summary", summary)]
        self.settled = [*self.context]
        self.epoch, self.replied = len(self.entries), False

    def history(self):
        topics = {entry.topic: entry.digest for entry in self.context if entry.topic}
        return History(topics, self.epoch, self.replied)

    def transcript(self):
        for entry in self.entries:
            for block in entry.blocks:
                if block["type"] == "tool_use":
                    yield Said("tool", json.dumps(block["input"]), block["id"], block["name"])
                elif block["type"] == "tool_result":
                    id, failed = block["tool_use_id"], block["is_error"]
                    yield Said("tool-result", block["content"], id=id, failed=failed)
                elif entry.kind in (USER, "assistant"):
                    yield Said("user" if entry.kind == USER else "text", block["text"])
