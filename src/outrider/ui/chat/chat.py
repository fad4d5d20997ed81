"""What the chat's own commands act on: the screen, and the conversation that is on it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import msgspec

from outrider.base.errors import UsageError
from outrider.core.results import RunRequest
from outrider.runtime.client.pool import Pool
from outrider.ui.chat.conversation import Conversation
from outrider.ui.chat.draft import Choice
from outrider.ui.chat.menu import Menu
from outrider.ui.chat.screen import Screen
from outrider.ui.chat.scrollback import Scrollback


class TerminalChat:
    def __init__(self, screen: Screen, pool: Pool, request: RunRequest) -> None:
        self.screen, self.pool = screen, pool
        self.talk = Conversation(screen, pool, request)

    @property
    def out(self) -> Scrollback:
        return self.talk.out

    def require_idle(self) -> None:
        if self.talk.running:
            raise UsageError("The agents are still working. Wait, or press Esc to stop them.")

    async def pick(
        self, title: str, choices: Sequence[Choice], current: object = None
    ) -> str | None:
        start = next((n for n, choice in enumerate(choices) if choice.value == current), 0)
        hint = "Type to narrow · Enter chooses · Esc closes"
        return await self.screen.ask(Menu("picker", choices, title, hint, start))

    async def switch(self, heading: str, *, replay: bool = True, **changes: object) -> None:
        """To another session. If that cannot be opened, this one stays."""
        request = msgspec.structs.replace(self.talk.link.request, **changes)
        talk = Conversation(self.screen, self.pool, request)
        await talk.link.opening
        left, self.talk = self.talk, talk
        left.detach()
        self.out.note(heading, "bold", "── ")
        await talk.show(replay=replay)
        await left.link.close()


@dataclass(frozen=True)
class ChatCommand:
    """One that needs the terminal. The others are the session's, and every interface has them."""

    name: str
    description: str
    run: Callable[[TerminalChat, str], Awaitable[None]]
    hint: str = ""
