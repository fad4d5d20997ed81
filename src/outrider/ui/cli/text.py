"""Text for the terminal. What users, models and repositories wrote must not steer it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from outrider.base.phrases import visible

if TYPE_CHECKING:
    from outrider.core.results import Usage

plain = visible


def one_line(text: str, width: int) -> str:
    line = plain(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.{2 if amount >= 1 else 4}f}"


def cost(usage: "Usage") -> str:
    partly = usage.cost_usd is not None and usage.unpriced_tokens
    return dollars(usage.cost_usd) + (" + unpriced" if partly else "")


def spending(usage: "Usage") -> str:
    return (
        f"{usage.input_tokens:,} tokens in ({usage.cache_rate:.0%} cached), "
        f"{usage.output_tokens:,} out · cost {cost(usage)}"
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as wide as their contents, so that nothing is cut from an id in a narrow pipe."""
    from rich.cells import cell_len

    cells = [list(headings), *([plain(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        print("  ".join(padded).rstrip())


def print_json(value: object, indent: int | None = 2) -> None:
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=indent), flush=True)
