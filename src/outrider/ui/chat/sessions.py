"""Moving between conversations and back in time: `/clear`, `/resume` and `/rewind`."""

import time

from outrider.base.errors import UsageError
from outrider.base.paths import relative
from outrider.base.phrases import counted, some
from outrider.config.catalog.modes import load_modes
from outrider.core.results import Branch, Said
from outrider.core.store.store import Store
from outrider.runtime.client.attachments import detach
from outrider.runtime.client.options import Options
from outrider.runtime.client.prepare import new_session_id, prepare_session
from outrider.ui.chat.chat import ChatCommand, TerminalChat
from outrider.ui.chat.draft import Choice
from outrider.ui.chat.suggestions import mentioned
from outrider.ui.cli.text import dollars, one_line
from outrider.workspace.undo import Point, Timeline

LISTED = 200


async def _clear(chat: TerminalChat, _: str) -> None:
    chat.require_idle()
    await _begin_anew(chat, "New conversation. /resume has the last one.")


async def _begin_anew(chat: TerminalChat, heading: str, branch: Branch | None = None) -> None:
    view = chat.talk.view
    assert view
    role = {} if load_modes()[view.mode].fixed_role else {"role": view.role}
    settings = chat.talk.link.request.settings | {"mode": view.mode} | role
    await chat.switch(
        heading,
        replay=False,
        session_id=new_session_id(),
        resume=False,
        branch=branch,
        settings=settings,
        attached=[],
        images=[],
    )


async def _resume(chat: TerminalChat, id: str) -> None:
    chat.require_idle()
    link = chat.talk.link
    with Store() as store:
        records = [r for r in store.history.resumable(LISTED, link.cwd) if r.id != link.id]
        choices = [
            Choice(
                record.id,
                record.title,
                f"{_ago(record.updated)} · {record.status or 'unfinished'} · "
                f"{dollars(store.ledger.total(record.id).cost_usd)}",
            )
            for record in records
        ]
    if not (id or choices):
        raise UsageError("This project has no other conversation.")
    if picked := id or await chat.pick("Resume a conversation", choices):
        request, _ = prepare_session(link.cwd, Options(resume=picked))
        if request.session_id == link.id:
            raise UsageError("That is this conversation.")
        if request.cwd != str(link.cwd):
            raise UsageError(f"That one is in {request.cwd}: outrider chat --resume {picked}")
        session, settings = request.session_id, request.settings
        await chat.switch(f"Resumed {session}", session_id=session, resume=True, settings=settings)


async def _rewind(chat: TerminalChat, _: str) -> None:
    chat.require_idle()
    link = chat.talk.link
    said = await link.call("transcript", list[Said])
    turns = list({piece.turn: piece for piece in reversed(said) if piece.kind == "user"}.values())
    if not turns:
        raise UsageError("There is no earlier turn to go back to.")
    with Store() as store:
        # A branch's earlier turns were made in the sessions that it came from.
        timelines = {
            id: Timeline(store.changes, link.cwd, id) for id in store.history.lineage(link.id)
        }
        points = [p for line in timelines.values() for p in await line.points() if not p.undone]
        choices = [
            Choice(str(number), one_line(detach(turn.text)[0], 200), _since(turn, points))
            for number, turn in enumerate(turns)
        ]
        if (picked := await chat.pick("Go back to before which message?", choices)) is None:
            return
        turn = turns[int(picked)]
        later = [point for point in points if point.made >= turn.time]
        what = await chat.pick("What should go back?", _ways(later)) if later else "conversation"
        for id, timeline in timelines.items() if what in ("both", "files") else ():
            if numbers := [point.number for point in later if point.session == id]:
                stays = id == link.id and what == "files"  # /redo knows only this session's turns
                undone = await timeline.undo(min(numbers))
                chat.out.note(undone.summary("/" if stays else "outrider "))
    chat.talk.refresh()
    if what in ("both", "conversation"):
        heading = "Rewound. /resume has the conversation as it was."
        await _begin_anew(chat, heading, Branch(link.id, turn.turn))
        words, attached = detach(turn.text)
        again = tuple(f"`{relative(path, link.cwd)}`:" for path in mentioned(words, link.cwd))
        chat.talk.link.request.attached = [text for text in attached if not text.startswith(again)]
        chat.screen.draft.put_back([words if again else chat.screen.draft.folded(words)])


def _files(points: list[Point]) -> list[str]:
    return sorted({name for point in points for name in point.files + point.git})


def _since(turn: Said, points: list[Point]) -> str:
    files = _files([point for point in points if point.made >= turn.time])
    return _ago(turn.time) + f" · {counted(len(files), 'file')} changed" * bool(files)


def _ways(later: list[Point]) -> list[Choice]:
    names = some(_files(later), 3)
    return [
        Choice("both", "Files and conversation", names),
        Choice("conversation", "Conversation only", "the files stay as they are"),
        Choice("files", "Files only", names),
    ]


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


COMMANDS = (
    ChatCommand("clear", "Begin a new conversation", _clear),
    ChatCommand("resume", "Go on with an earlier conversation of this project", _resume, "[id]"),
    ChatCommand("rewind", "Take files, conversation or both back to an earlier turn", _rewind),
)
