import asyncio
import re
from pathlib import Path
from typing import Annotated

import msgspec

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.approvals import Approval
from outrider.core.arguments import HIDDEN
from outrider.core.edits import refuse_placeholders
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.reading.output import PAGE_CHARS, present
from outrider.workspace.sandbox import refusals
from outrider.workspace.shell.session import Ran

_BLOCKED = re.compile(
    r"(?i:read-only file ?system|permission denied(?! \(publickey)|operation not permitted)"
    r"|\b(?:EACCES|EROFS|EPERM)\b|AccessDeniedException|UnauthorizedAccess|PermissionError"
    r"|Access to the path .* is denied|(?:have|requires) write permission|not writ(?:e)?able"
    r"|config.*: Device or resource busy"  # git, where bubblewrap has mounted over the file
)
# Maven ignores a folder that it could not make, and then misses a file in it.
_MAVEN_BLOCKED = re.compile(
    r"\.m2/\S+ \((?:No such file|Permission denied|Read-only)|\[local \(\S+/\.m2/repository\)"
)
_COMPLAINT = re.compile(
    r"(?m): (?:Read-only file system|Permission denied|Device or resource busy)$|E(?:ACCES|ROFS): "
)
_UNSIGNED = re.compile(r"gpg failed to sign|(?s:(?:error|gpg): .*failed to write commit object)")
_NO_LOGIN = re.compile(
    r"Permission denied \(publickey|could not read (?:Username|Password) for|code E(?:401|NEEDAUTH)"
    r"|Unable to locate credentials|(?:\.ssh/|\.netrc|\.npmrc|credentials)\S*: Permission denied"
)
_ASK = 'repeat with sandbox_permissions="full-access" and a justification to ask the user'
_NO_PROGRAM = re.compile(r"\b(\w+): command not found")
_Limit = Annotated[int, msgspec.Meta(gt=0, le=3_600_000)]


class Args(msgspec.Struct):
    command: str
    timeout: _Limit = 300_000
    timeout_ms: Annotated[_Limit | None, HIDDEN] = None  # dsh's and Codex's spelling
    workdir: Annotated[str | None, HIDDEN] = None
    run_in_background: bool = False
    tty: Annotated[bool, HIDDEN] = False  # the description of `job` tells of it
    sandbox_permissions: Annotated[str, HIDDEN] = ""
    justification: Annotated[str, HIDDEN] = ""

    @property
    def seconds(self) -> float:
        """Other harnesses take seconds, and 30 ms would end the command along with its shell."""
        if self.timeout_ms:
            return self.timeout_ms / 1000
        return self.timeout if self.timeout < 1000 else self.timeout / 1000


async def bash(call: Call, args: Args) -> ToolResult:
    agent, terminal, seconds = call.agent, call.agent.terminal, args.seconds
    workdir = call.path(args.workdir) if args.workdir else None
    if workdir and not workdir.is_dir():
        raise ToolError(f"workdir {args.workdir} is not a folder.")
    refuse_placeholders(args.command)
    confined = agent.policy.permission != "full-access"
    if confined and args.sandbox_permissions not in ("", "use_default", agent.policy.permission):
        await _ask_to_leave(call, args)
        workspace, env = call.session.workspace, terminal.clean_environment()
        policy = workspace.policy("full-access")
        ran = await workspace.run(
            args.command, policy, workdir or terminal.require_cwd(), env, seconds
        )
        text, confined = await report(ran, args.command, agent.page_chars), False
        result = ToolResult(text, unconfined=True)
    elif args.run_in_background or args.tty:
        job = await terminal.start_job(
            args.command, workdir or terminal.require_cwd(), tty=args.tty
        )
        if args.tty:
            return ToolResult(f'Started. See it with job {{"id": "{job.id}"}}; add input to type.')
        return ToolResult(f'Started. For its output call job with {{"id": "{job.id}"}}.')
    else:
        ran = await terminal.run(args.command, seconds, workdir)
        result = ToolResult(await report(ran, args.command, agent.page_chars), ran=ran)
    if ran.timed_out:
        result.add(
            f"[Stopped after {seconds * 1000:.0f} ms. Raise timeout, or use run_in_background.]"
        )
    else:
        blocked = sandbox_hint(agent, result.text, failed=bool(ran.exit_code)) if confined else ""
        if hint := _tool_hint(agent, result.text) or blocked:
            result.add(hint)
    if ran.note:
        result.add(ran.note)
    if ran.restarted:
        result.add("[The shell ended, and with it anything started with &. Jobs are unaffected.]")
    return result


async def report(ran: Ran, command: str, room: int = PAGE_CHARS) -> str:
    """The part of the output that matters, and the exit code unless it is 0."""
    text = await shown(ran.output, command, room, failed=ran.exit_code != 0)
    status = f"[exit code {ran.exit_code}]" if ran.exit_code else ""
    return "\n".join(filter(None, [text, status]))


async def shown(output: Path, command: str, room: int, *, failed: bool) -> str:
    """The file is kept only if the text points to it."""
    presented = await asyncio.to_thread(present, output, command, failed=failed, room=room)
    if not presented.cut:
        output.unlink(missing_ok=True)
    return presented.text.rstrip("\n")


def sandbox_hint(agent: Agent, output: str, *, failed: bool = True) -> str:
    """What to do, if a confined command's output reads like a refusal. Otherwise empty."""
    # A pipe or a later command often hides the exit code, but then the complaint is near the end.
    text = output if failed else output[-500:]
    if agent.policy.permission == "full-access":
        return ""
    if refusals.noted(agent.session.workspace.scratch, "reading"):
        return ""  # the rule is named instead
    if _UNSIGNED.search(text):
        return f"[The sandbox keeps signing keys closed. Do not turn signing off: {_ASK}.]"
    if _NO_LOGIN.search(text):
        return (
            "[The sandbox keeps the user's credentials closed. If the task needs a login, "
            f"{_ASK}, who can also name the file in the `readable` setting.]"
        )
    if _MAVEN_BLOCKED.search(text):
        return (
            "[The sandbox keeps ~/.m2 read-only. "
            "Repeat with -Dmaven.repo.local=$MAVEN_USER_HOME/repository.]"
        )
    if not (_BLOCKED.search(text) if failed else _COMPLAINT.search(text)):
        return ""
    if agent.writes != "workspace":
        return "[The sandbox may have refused a write: the project is closed to you, $TMPDIR open.]"
    return (
        "[The sandbox may have refused a write. Use $TMPDIR for temporary files. If it must write "
        f"there, {_ASK}, who can also add the folder to the `writable` setting.]"
    )


def _tool_hint(agent: Agent, output: str) -> str:
    """Some harnesses offer their tools as programs, and models keep the habit."""
    for name in _NO_PROGRAM.findall(output):
        if name in ("apply_patch", "applypatch"):
            editors = [tool.name for tool in agent.tools.values() if "edit" in tool.groups]
            return f"[Not a program here. Your tools for editing: {', '.join(editors) or 'none'}.]"
        if name in agent.tools:
            return f"[{name} is a tool, not a program. Call it as one.]"
    return ""


async def _ask_to_leave(call: Call, args: Args) -> None:
    if call.agent.writes != "workspace":
        raise ToolError(
            "You may not leave the sandbox in this role or mode. Report what is needed."
        )
    if args.run_in_background or args.tty:
        raise ToolError("A background job cannot leave the sandbox. Run it in the foreground.")
    folder = call.path(args.workdir) if args.workdir else call.agent.terminal.cwd
    place = "" if folder == call.session.workspace.root else f" in {folder}"
    covers = (f"run outside the sandbox{place}: {args.command}",)
    question = f"Run this outside the sandbox{place}?"
    approval = Approval(question, args.command, "bash", args.justification, covers)
    allowed = await call.session.user.approve(approval, call.agent)
    if not allowed.answered:
        step = call.session.advice.change("--permission full-access", 'permission = "full-access"')
        raise ToolError(
            "Not run: leaving the sandbox needs the user's approval, and nobody is there to ask. "
            f"Stay inside it, or tell the user to {step}."
        )
    if not allowed:
        raise ToolError("The user refused. Do not try another way around the sandbox.")


BASH = Tool("bash", description(__file__), Args, bash, listed=True, writes=True)
