"""A list to choose from, under the prompt: suggestions, a picker, or a question's options."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.utils import get_cwidth

from outrider.ui.chat.draft import Choice
from outrider.ui.cli.text import one_line, plain

ROWS, PREVIEW_ROWS = 8, 8


@dataclass
class Menu:
    """What is typed narrows a picker. It answers a question, and is hidden for a secret."""

    kind: Literal["suggestions", "picker", "question", "secret"]
    choices: Sequence[Choice] = ()
    title: str = ""
    hint: str = ""
    start: int | None = None  # a question has no default, so that no stray Enter answers it
    approval: bool = False  # a question whose choices may come with words
    shown: Sequence[Choice] = field(init=False)
    selected: int | None = field(init=False)

    def __post_init__(self) -> None:
        self.shown, self.selected = self.choices, self.start

    @property
    def current(self) -> Choice | None:
        return self.shown[self.selected] if self.shown and self.selected is not None else None

    def move(self, by: int) -> None:
        at = self.selected if self.selected is not None else -1 if by > 0 else 0
        self.selected = (at + by) % len(self.shown) if self.shown else None

    def typed(self, text: str) -> None:
        if self.kind == "picker":
            words = text.lower().split()
            named = [c for c in self.choices if _holds(c.label or c.value, words)]
            rest = (c for c in self.choices if _holds(f"{c.label or c.value} {c.about}", words))
            self.shown = list(dict.fromkeys([*named, *rest]))
            self.selected = 0 if words else self.start
        else:
            numbers = {str(n + 1): n for n in range(len(self.choices))}
            self.selected = numbers.get(text.strip())

    def lines(self, width: int, height: int) -> list[StyleAndTextTuples]:
        rows = max(1, min(ROWS, height))
        first = max(0, min((self.selected or 0) - rows // 2, len(self.shown) - rows))
        window = list(enumerate(self.shown))[first : first + rows]
        labels = [self._label(number, choice, width) for number, choice in window]
        column = max(map(get_cwidth, labels), default=0)
        lines: list[StyleAndTextTuples] = []
        for (number, choice), label in zip(window, labels, strict=True):
            here = number == self.selected
            gap = " " * (column - get_cwidth(label) + 2)
            about = fit(one_line(choice.about, 300), width - column - 5)
            marked = ("bold fg:ansicyan", f"❯ {label}") if here else ("", f"  {label}")
            lines.append([marked, ("dim", (gap + about).rstrip())])
        more = f"{len(self.shown) - rows} more" if len(self.shown) > rows else ""
        nothing = "Nothing matches" if self.choices and not self.shown else ""
        if footer := " · ".join(filter(None, [more, nothing, self.hint])):
            lines.append([("dim", f"  {fit(footer, width - 3)}")])
        preview = self.current.preview if self.current else ""
        for line in preview[:20_000].splitlines()[: max(0, min(PREVIEW_ROWS, height - rows))]:
            lines.append([("dim", "  │ "), ("", fit(plain(line).expandtabs(4), width - 5))])
        return lines

    def _label(self, number: int, choice: Choice, width: int) -> str:
        label = one_line(choice.label or choice.value, 300)
        room = width * 3 // 5 if choice.about else width - 3
        return fit(f"{number + 1}. {label}" if self.kind == "question" else label, room)


def _holds(text: str, words: Sequence[str]) -> bool:
    return all(word in text.lower() for word in words)


def fit(text: str, width: int) -> str:
    """Cut to `width` cells, of which a Chinese character takes two."""
    if get_cwidth(text := text[: max(0, width) * 2]) <= width:
        return text
    while text and get_cwidth(text) >= width:
        text = text[:-1]
    return f"{text}…"
