"""dsh's web UI in real Chromium, driven as a user would."""

import contextlib
import json
import re
import time
from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, expect, sync_playwright
from programs import need

PATIENCE = 60_000  # milliseconds
expect.set_options(timeout=PATIENCE)
MODES = re.compile(r"^(opencode-omo|solo|anchored|\w+ mode)$")


@contextlib.contextmanager
def chromium(build="chromium-headless-shell"):
    program = need(build)
    with sync_playwright() as playwright:
        # No name resolves, so nothing but the servers of the test can be reached.
        local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        options = [local, "--disable-gpu"] if build.endswith("shell") else [local]
        browser = playwright.chromium.launch(executable_path=program, args=options)
        yield browser
        browser.close()


def address(server):
    """The URL that a starting `outrider web` or `dsh web` prints."""
    for line in server.stdout:
        if found := re.search(r"http://127\S+", line):
            return found[0]
    raise AssertionError(server.stderr and server.stderr.read())


class Chat:
    def __init__(self, browser, url, online=False, **options):
        """Given another chat's `context` as the browser, it is one more tab beside that one."""
        usual = {"viewport": {"width": 1440, "height": 900}, "locale": "en-US"}
        usual["reduced_motion"] = "reduce"  # dsh's animations keep a core busy
        is_tab = isinstance(browser, BrowserContext)
        self.context = browser if is_tab else browser.new_context(**usual | options)
        self.context.set_default_timeout(PATIENCE)
        # Whatever network this machine has. dsh without Outrider connects only if it has one.
        getter = f"{{ get: () => {json.dumps(online)} }}"
        self.page = page = self.context.new_page()
        page.add_init_script(f"Object.defineProperty(Navigator.prototype, 'onLine', {getter})")
        self.errors, self.hosts = [], set()
        page.on("request", lambda request: self.hosts.add(urlsplit(request.url).netloc))
        page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        page.goto(url)
        # Until then, the chat that dsh shows first may yet be replaced by the project's.
        self.until(lambda: "#outrider" not in page.url)
        self.composer = page.locator("[data-composer-card] [contenteditable=true]")
        self.flow = page.locator("[data-chat-flow]").first
        self.picker = page.locator(".or-chip")
        self.strip, self.panel = page.locator(".or-strip"), page.locator(".or-team")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def until(self, condition):
        """For what `expect` cannot wait for."""
        deadline = time.monotonic() + PATIENCE / 1000
        while not condition():
            assert time.monotonic() < deadline, self.page.locator("body").inner_text()
            self.page.wait_for_timeout(50)

    def idle(self):
        """A reply or a verdict shows before its turn has ended."""
        expect(self.page.locator("[data-chat-running]")).to_have_count(0)

    def say(self, text):
        self.idle()
        self.send(text)

    def send(self, text):
        """At once, so that a running turn has it queued."""
        expect(self.composer).to_have_text("")  # a command stays there until it has run
        self.composer.fill(text)
        box = "[data-composer-input]:not([data-phase=submitting])"
        unsent = self.page.locator(box, has_text=text)
        if text.startswith("/") and " " not in text:  # the first Enter is for the menu
            self.page.get_by_role("option").filter(has_text=text[1:]).first.wait_for()
            self.composer.press("Enter")
            expect(unsent.and_(self.page.locator(":not([data-phase=claimed])"))).to_have_count(0)
            if not unsent.count():  # it takes no arguments, so that has run it
                return
        self.composer.press("Enter")
        expect(unsent).to_have_count(0)

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def branch_at(self, answer):
        self.sees(answer)
        self.idle()
        self.page.get_by_text(answer).first.hover()
        self.button("Branch into a new conversation").last.click()
        expect(self.page.get_by_role("treeitem", selected=True)).to_contain_text("(1)")

    def open_team(self):
        self.strip.locator("button:has(.or-icon-team)").click()
        expect(self.panel).to_be_visible()

    def member(self, role):
        return self.panel.locator(f"[data-role={role}]")

    def new(self, mode="opencode-omo"):
        """A blank chat is kept, as nothing would show when another had taken its place."""
        expect(self.composer).to_be_visible()
        selected = self.page.get_by_role("treeitem", selected=True)
        if not selected.filter(has_text="New Session").count():
            self.page.get_by_role("button", name="New Session").last.click()
        expect(selected).to_have_text("New Session")
        expect(self.flow.locator("[data-chat-flow-kind=user]")).to_have_count(0)
        self.choose_mode(mode)

    def open(self, title):
        self.page.get_by_role("treeitem", name=title).first.click()
        expect(self.page.get_by_role("navigation", name="Session hierarchy")).to_contain_text(title)

    def choose_mode(self, mode):
        chooser = self.page.get_by_role("button", name=MODES)
        expect(chooser).to_be_enabled()
        if chooser.inner_text() != mode:
            chooser.click()
            self.page.get_by_role("menuitem", name=re.compile(f"^{mode}")).click()
            expect(chooser).to_have_text(mode)
            expect(chooser).to_be_enabled()  # the text changes before the server has agreed

    def settings(self, section):
        self.button("Account menu").click()
        self.page.get_by_role("menuitem", name="Settings").click()
        self.button(section).click()
        return self.page.locator(".or-page")

    def unfold(self, text):
        """Until a card with `text` shows. dsh folds a finished turn, and again in groups.

        The end of a turn folds it again, so one that is about to end is waited for with `idle`.
        """
        card = self.page.locator(".or-card:visible", has_text=text)
        folded = self.flow.locator("[aria-expanded=false]:not([aria-haspopup]):visible")
        # Found and clicked in one step, as the page may be drawn anew between two.
        self.until(lambda: card.count() or folded.evaluate_all("all => void all[0]?.click()"))

    def submit_answer(self):
        self.page.get_by_role("button", name="Submit").click()
