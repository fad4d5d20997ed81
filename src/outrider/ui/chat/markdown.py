"""Markdown that arrives in pieces. A block is printed once nothing can change it any more."""

from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token as Block
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

from outrider.ui.chat.paint import hanging, paint, verbatim
from outrider.ui.cli.text import plain

LONG = 12  # lines; a code block or list past this is printed in parts
HEAVY = 6000  # characters; a table or paragraph past this is too slow to lay out for each frame
# Without `html`, `List<int>` stays text. rich would drop it as a tag.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_CODE = ANSISyntaxTheme(
    {
        ("Comment",): Style(dim=True, italic=True),
        ("Comment", "Preproc"): Style(color="magenta"),
        ("Keyword",): Style(color="magenta"),
        ("Operator", "Word"): Style(color="magenta"),
        ("Keyword", "Type"): Style(color="cyan"),
        ("Name", "Builtin"): Style(color="cyan"),
        ("Name", "Function"): Style(color="blue", bold=True),
        ("Name", "Class"): Style(color="blue", bold=True),
        ("Name", "Tag"): Style(color="blue"),
        ("Name", "Decorator"): Style(color="cyan"),
        ("Literal", "String"): Style(color="green"),
        ("Literal", "Number"): Style(color="cyan"),
        ("Generic", "Inserted"): Style(color="green"),
        ("Generic", "Deleted"): Style(color="red"),
    }
)


def highlighted(code: str, language: str) -> Text:
    code = plain(code).removesuffix("\n") + "\n"
    text = Syntax("", language or "text", theme=_CODE).highlight(code)
    text.remove_suffix("\n")
    text.justify = None
    return text


class _NestedCode(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text = highlighted(str(self.text), self.lexer_name)
        text.no_wrap, text.overflow = False, "fold"
        yield text


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, markdown.Table)  # type: ignore[attr-defined]
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"  # rich would cut a long word
            yield table


class _Prose(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "fence": _NestedCode,
        "code_block": _NestedCode,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, tokens: list[Block]) -> None:
        super().__init__("", hyperlinks=False)  # so that a link shows where it leads
        self.parsed = tokens


def _blocks(source: str) -> Iterator[list[Block]]:
    block: list[Block] = []
    for token in _parser.parse(source):
        block.append(token)
        if token.level == 0 and token.nesting <= 0:
            yield block
            block = []


def _painted(block: list[Block], width: int) -> list[str]:
    first = block[0]
    if first.type != "fence":
        lines = paint(_Prose(block), width - 1)
        return lines[1:] if lines[:1] == [""] else lines
    language = first.info.strip().partition(" ")[0]
    code = verbatim(highlighted(first.content, language))
    return [*verbatim(f"```{language}", "dim"), *code, *verbatim("```", "dim")]


def render(source: str, width: int) -> list[str]:
    """Each block after an empty line."""
    return [line for block in _blocks(plain(source)) for line in ["", *_painted(block, width)]]


class Stream:
    def __init__(self) -> None:
        self._open = ""  # the text that has not been printed
        self._skip = 0  # of its lines; those that open a block whose start has been printed

    def add(self, text: str, width: int) -> list[str]:
        """The lines that are now final."""
        self._open += text
        if "\n" not in text:
            return []
        *whole, partial = self._open.split("\n")
        blocks = list(_blocks("".join(f"{line}\n" for line in whole).replace("\r", " ")))
        if not blocks:
            return []
        last = blocks[-1]
        cut, end = last[0].map or (0, 0)
        again, skip, closer = [], 0, 0
        if (
            end - cut > LONG
            and last[0].type == "fence"
            and end - cut - 1 == last[0].content.count("\n")
        ):
            # Still open. It is cut at an empty line if it can be, which few strings span.
            if not whole[-1].strip() or end - cut > 4 * LONG:
                again, cut, skip, closer = [whole[cut]], end - 1, 2, 1
        elif end - cut > LONG and last[0].type.endswith("list_open"):
            item = [token.map[0] for token in last if token.level == 1 and token.map][-1]
            cut, skip = (item, 1) if item > cut else (cut, 0)
        if not cut:
            return []
        lines = render("\n".join(whole[:cut]) + "\n", width)
        lines = lines[self._skip : len(lines) - closer]
        self._open, self._skip = "\n".join([*again, *whole[cut:], partial]), skip
        return lines

    def pending(self, width: int) -> list[str]:
        """The rest, as it looks so far."""
        if len(self._open) > HEAVY:
            return hanging(width, "", self._open[-HEAVY // 4 :])
        return render(self._open, width)[self._skip :] if self._open else []

    def end(self, width: int) -> list[str]:
        lines = render(self._open, width)[self._skip :]
        self._open, self._skip = "", 0
        return lines
