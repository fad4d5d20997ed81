"""What general's commands really did, for a lead that cannot run them itself."""

from collections import defaultdict
from dataclasses import dataclass

from outrider.core.arguments import parse
from outrider.core.feature import Feature, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.check.commands import find_test_command
from outrider.features.solo.task import GENERAL
from outrider.features.tools.bash import Args

ROOM = 4500  # characters of output in one record; a single command's digest fits
TAIL = 200  # what is kept of an output once the room is taken
MAX_COMMANDS = 20


@dataclass(frozen=True)
class _Entry:
    head: str
    output: str
    weight: int  # test runs get the room first, then other failures


def command_of(call: Call) -> str:
    return parse(call.tool.name, Args, call.arguments).command


class CommandRecord(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._entries: defaultdict[str, list[_Entry]] = defaultdict(list)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.agent.role.name != GENERAL or call.tool.name not in ("bash", "job"):
            return await run()
        line = command_of(call) if call.tool.name == "bash" else "(a background job)"
        test = find_test_command(line, call.agent.terminal.cwd)
        result = await run()
        code = result.ran.exit_code if result.ran else None
        status = "" if code is None else f"\n[exit code {code}]"
        output = f"\n{result.text}".removesuffix(status).strip("\n")
        if test and result.ran and not test.exit_is_its_own:
            status += " (of the whole line, which may hide that of the tests)"
        weight = 2 if test else int(code != 0)
        self._entries[call.agent.id].append(_Entry(f"$ {line[:300]}{status}", output, weight))
        return result

    def take(self, agent: str) -> str:
        entries = self._entries.pop(agent, [])
        if not entries:
            return "Outrider's record: general ran no command."
        ranked = sorted(enumerate(entries), key=lambda e: (e[1].weight, e[0]), reverse=True)
        room = ROOM
        shown: dict[int, str] = {}
        for number, entry in ranked[:MAX_COMMANDS]:
            whole = not shown or len(entry.output) <= max(room, TAIL)
            output = entry.output if whole else f"[…]{entry.output[-TAIL:]}"
            room -= len(output)
            shown[number] = f"{entry.head}\n{output}".rstrip()
        left = [f"[{len(entries) - len(shown)} more commands]"] * (len(entries) > len(shown))
        head = "Outrider's record of general's commands:"
        return "\n".join([head, *(shown[number] for number in sorted(shown)), *left])
