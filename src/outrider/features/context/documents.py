"""Text from a project's files on its way to the model, within a size budget."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    scope: str = ""  # the files that it is about, if not all


def within_budget(documents: Iterable[Document], each: int, total: int) -> list[Document]:
    """Drop empty and repeated texts and cut the rest to size, saying so. Earlier ones win."""
    unique: dict[str, Document] = {}
    for document in documents:
        if document.text:
            unique.setdefault(document.text, document)
    kept: list[Document] = []
    for index, document in enumerate(unique.values()):
        size = min(len(document.text), each)
        if size > total:
            return [*kept, _left_out(list(unique.values())[index:])]
        kept.append(_cut(document, each))
        total -= size + len(str(document.path))
    return kept


def _cut(document: Document, limit: int) -> Document:
    if len(document.text) <= limit:
        return document
    head = document.text[:limit]
    if (line_end := head.rfind("\n")) > limit // 2:
        head = head[:line_end]
    rest = len(document.text) - len(head)
    return replace(document, text=f"{head}\n[{rest} more characters; read the file for them.]")


def _left_out(documents: list[Document]) -> Document:
    first, *others = documents
    names = [str(document.path) for document in others[:10]]
    if len(others) > len(names):
        names.append(f"{len(others) - len(names)} more")
    also = f" Likewise: {', '.join(names)}." if names else ""
    return Document(first.path, f"[Left out for size; read this file if it applies.{also}]")
