"""One `outrider web` for each file of tests, in which each test has a chat of its own."""

import contextlib

import pytest
from page import Chat, address, expect
from world import SHOP, World

from outrider.testing import Say


class Site:
    def __init__(self, world, browser):
        self.world, self.scripts = world, {}
        world.serve(self._answer)
        self.url = address(world.start("web", "--no-open", "--port", "0"))
        self.chat = Chat(browser, self.url)

    def _answer(self, request):
        said = "\n".join(request.instructions())
        steps = next((steps for marker, steps in self.scripts.items() if marker in said), iter(()))
        step = next(steps, Say("Done."))
        return step(request) if callable(step) else step

    def script(self, **scripts):
        self.scripts = {marker: iter(steps) for marker, steps in scripts.items()}

    def requests(self, marker):
        return [r for r in self.world.requests if marker in "\n".join(r.instructions())]


@pytest.fixture(scope="module")
def shared(tmp_path_factory, browser):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        world = World(tmp_path_factory.mktemp("web").resolve(), patch, stack)
        world.write(SHOP | {".env": "DEEPSEEK_BASE_URL=http://127.0.0.1:9\n"})
        world.commit()
        site = Site(world, browser)
        site.chat.picker.wait_for()
        yield site


@pytest.fixture
def site(shared):
    shared.world.configure("")
    shared.world.write(SHOP)
    chat = shared.chat
    chat.page.keyboard.press("Escape")
    chat.new()
    expect(chat.strip).to_have_count(0)
    chat.picker.wait_for()
    yield shared
    chat.idle()  # or the turn would take the next test's files for its own
    assert chat.errors == [] and not chat.page.evaluate("window.hacked")
