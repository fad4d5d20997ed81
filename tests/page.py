"""dsh's web UI in real Chromium, driven as a user would."""

import contextlib
import json
import re
from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, expect, sync_playwright
from programs import need

PATIENCE = 60_000  # milliseconds
expect.set_options(timeout=PATIENCE)
MODES = re.compile(r"^(opencode-omo|solo|anchored|\w+ mode)$")


@contextlib.contextmanager
def chromium():
    program = need("chromium")
    with sync_playwright() as playwright:
        # No name resolves, so nothing but the servers of the test can be reached.
        local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[local])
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
        self.composer = page.locator("[data-composer-card] [contenteditable=true]")
        self.picker = page.locator(".or-chip")
        self.strip, self.panel = page.locator(".or-strip"), page.locator(".or-team")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def say(self, text):
        self.composer.fill(text)
        if text.startswith("/") and " " not in text:  # the first Enter is for the menu
            self.page.get_by_role("option").filter(has_text=text[1:]).first.wait_for()
        self.page.keyboard.press("Enter")

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def branch_at(self, answer):
        self.page.get_by_text(answer).first.hover()
        self.button("Branch into a new conversation").last.click()
        expect(self.page.get_by_role("treeitem", selected=True)).to_contain_text("(1)")

    def open_team(self):
        self.strip.locator("button:has(.or-icon-team)").click()
        expect(self.panel).to_be_visible()

    def member(self, role):
        return self.panel.locator(f"[data-role={role}]")

    def new(self, mode="opencode-omo"):
        self.page.get_by_role("button", name="New Session").last.click()
        expect(self.page.get_by_role("treeitem", selected=True)).to_have_text("New Session")
        self.choose_mode(mode)

    def open(self, title):
        self.page.get_by_role("treeitem", name=title).first.click()
        expect(self.page.get_by_role("navigation", name="Session hierarchy")).to_contain_text(title)

    def choose_mode(self, mode):
        chooser = self.page.get_by_role("button", name=MODES)
        if chooser.inner_text() != mode:
            chooser.click()
            self.page.get_by_role("menuitem", name=re.compile(f"^{mode}")).click()
            expect(chooser).to_have_text(mode)

    def settings(self, section):
        self.button("Account menu").click()
        self.page.get_by_role("menuitem", name="Settings").click()
        self.button(section).click()
        return self.page.locator(".or-page")

    def unfold(self, text):
        """Until a card with `text` shows. dsh folds a finished turn, and again in groups."""
        folded = self.page.locator("[data-chat-flow] [aria-expanded=false]:not([aria-haspopup])")
        while not self.page.locator(".or-card:visible", has_text=text).count():
            folded.locator("visible=true").first.click()

    def submit_answer(self):
        self.page.get_by_role("button", name="Submit").click()
