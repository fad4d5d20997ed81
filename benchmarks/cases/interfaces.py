"""Each interface as a way to open a session and to send it messages."""

import asyncio
import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator

import pexpect
from page import Chat, address, chromium
from ui.acp.test_server import editor_on
from world import COMMAND, World

from outrider.core.store.store import Store
from outrider.testing import Say

# `send(text, attempts=None, until=None)` returns when the turn has ended. Where nothing is
# returned, as in the chat and on the page, `until` tells that a slash command has done its work.
Send = Callable[..., object]
Open = Callable[..., Send]  # a new session, or with `resume=True` the latest one
Interface = Callable[[World], contextlib.AbstractContextManager[Open]]
_PATIENCE = 300  # seconds


class Unavailable(Exception):
    """This interface does not have the feature."""


def _wait(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The turn did not end.")
        time.sleep(0.005)


def _turn(world: World, store: Store, enter: Callable[[], object]) -> str:
    """Send by `enter` and wait for the end. Gives the answer's last word, which is yet to show."""
    before, world.sent = len(world.model.requests), time.monotonic()  # typing is the user's time
    enter()
    _wait(lambda: len(world.model.requests) > before and store.history.recent(1)[0].status)
    answer = world.requests[-1].action
    return answer.text.split()[-1] if isinstance(answer, Say) else ""


@contextlib.contextmanager
def cli(world: World) -> Iterator[Open]:
    def session(resume: bool = False) -> Send:
        later = itertools.chain([resume], itertools.repeat(True))

        def send(text: str, attempts: int | None = None, until: object = None) -> None:
            flags = ["--continue"] * next(later) + [f"--attempts={attempts}"] * bool(attempts)
            done = world.cli(*([text[1:]] if text.startswith("/") else ["run", text, *flags]))
            assert done.returncode == 0, done.stderr[-2000:]

        return send

    yield session


@contextlib.contextmanager
def api(world: World) -> Iterator[Open]:
    def session(resume: bool = False) -> Send:
        later = itertools.chain([resume], itertools.repeat(True))
        return lambda text, attempts=None, until=None: world.run(
            text, continue_last=next(later), attempts=attempts
        )

    yield session
    world.restart()


@contextlib.contextmanager
def acp(world: World) -> Iterator[Open]:
    with asyncio.Runner() as runner, Store() as store:
        stack = contextlib.AsyncExitStack()
        editor = runner.run(stack.enter_async_context(editor_on(world)))

        def session(resume: bool = False) -> Send:
            if resume:
                id = store.history.recent(1)[0].id
                where = {"cwd": str(world.project), "mcp_servers": []}
                runner.run(editor.agent.load_session(session_id=id, **where))
            else:
                id = runner.run(editor.open(world.project))

            def send(text: str, attempts: int | None = None, until: object = None) -> None:
                if attempts:
                    raise Unavailable
                runner.run(editor.say(id, text))

            return send

        try:
            yield session
        finally:
            runner.run(stack.aclose())


@contextlib.contextmanager
def chat(world: World) -> Iterator[Open]:
    """On a terminal that takes output as fast as it comes. Each session is a new launch."""
    world.setenv(TERM="xterm-256color")
    with contextlib.ExitStack() as running, Store() as store:

        def session(resume: bool = False) -> Send:
            running.close()
            words = [*COMMAND[1:], "chat", *["--continue"] * resume]
            terminal = pexpect.spawn(COMMAND[0], words, cwd=world.project, dimensions=(40, 120))
            terminal.delaybeforesend, shown = None, bytearray()

            def read() -> None:
                with contextlib.suppress(pexpect.ExceptionPexpect):
                    while True:
                        shown.extend(terminal.read_nonblocking(2**16, None))

            reader = threading.Thread(target=read, daemon=True)
            reader.start()
            running.callback(terminal.close)
            running.callback(reader.join)
            running.callback(terminal.kill, 1)  # SIGHUP, as when its window is closed
            _wait(lambda: b"context" in shown)  # in the status line

            def send(
                text: str, attempts: int | None = None, until: Callable[[], bool] | None = None
            ) -> None:
                line = f"/attempts {attempts} {text}\r" if attempts else f"{text}\r"
                start = len(shown)
                if until:
                    terminal.send(line)
                    return _wait(until)
                word = _turn(world, store, lambda: terminal.send(line)).encode()
                return _wait(lambda: shown.find(word, start) >= 0)

            return send

        yield session


@contextlib.contextmanager
def web(world: World) -> Iterator[Open]:
    server = world.start("web", "--no-open", "--port", "0")
    with chromium("chromium") as browser, Store() as store:
        page = Chat(browser, address(server), reduced_motion="no-preference")
        used = itertools.chain([False], itertools.repeat(True))

        def send(
            text: str, attempts: int | None = None, until: Callable[[], bool] | None = None
        ) -> None:
            if attempts:
                raise Unavailable
            if until:
                page.say(text)
                return _wait(until)
            page.composer.fill(text)
            word = _turn(world, store, lambda: page.page.keyboard.press("Enter"))
            shown = page.page.get_by_text(word).locator("visible=true").first
            return shown.wait_for(timeout=1000 * _PATIENCE)

        def session(resume: bool = False) -> Send:
            if resume:
                page.open(store.history.recent(1)[0].title)
                page.strip.wait_for()
            elif next(used):
                page.page.get_by_role("button", name="New Session").last.click()
                page.strip.wait_for(state="detached")
            page.picker.wait_for()
            return send

        yield session
    server.terminate()
    server.wait()


INTERFACES: dict[str, Interface] = {"cli": cli, "api": api, "acp": acp, "chat": chat, "web": web}
