"""Doing one task and printing how it went, apart from the parsing of arguments."""

import signal
import sys
from pathlib import Path

import msgspec

from outrider.core.events import RunEvent
from outrider.core.models.default import Undecided
from outrider.runtime.api import Event
from outrider.runtime.client.blocking import BlockingClient, Interrupted
from outrider.runtime.client.options import Options
from outrider.ui.cli.progress import Progress, at_terminal
from outrider.ui.cli.text import plain, print_json


def run_task(
    task: str | None, directory: Path, options: Options, *, json: bool = False, events: bool = False
) -> int:
    try:
        return _perform(task, directory, options, json=json, events=events)
    except Undecided as undecided:
        from outrider.ui.cli.login import decide

        decide(undecided)
    return _perform(task, directory, options, json=json, events=events)


def _perform(
    task: str | None, directory: Path, options: Options, *, json: bool, events: bool
) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, signal.default_int_handler)
    with BlockingClient(directory) as client:
        with Progress(client.cwd, spinner=not events) as progress:
            ask = progress.ask if at_terminal() else None
            try:
                result = client.perform(
                    task, options, _print_event if events else progress.show, ask
                )
            except Interrupted as interrupted:
                result = interrupted.result
        if events:
            print_json({"kind": "result"} | msgspec.structs.asdict(result), indent=None)
        elif json:
            print_json(result)
        elif not sys.stdout.isatty():
            print(result.answer, end="\n" if result.answer else "")
        elif result.answer and not progress.has_shown(result.answer):
            print(plain(result.answer))
        sys.stdout.flush()
        progress.summary(result)
        if result.status == "stopped" and result.usage.requests and sys.stderr.isatty():
            progress.line(f"To go on: outrider run --resume {result.session_id}", "dim")
    return result.exit_code


def _print_event(event: RunEvent) -> None:
    print_json(Event.of(event), indent=None)
