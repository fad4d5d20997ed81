"""Text from a project's files on its way to the model, within a size budget."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

_NO_ROOM = "There is no room left for it. The model is told where it is."


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    scope: str = ""  # the files that it is about, if not all
    repository: Path | None = None  # which its imports must stay inside
    imported: bool = False
    only_imports: bool = False  # it says nothing itself, so the model gets just the files it names
    problem: str = ""  # why the model does not get it, or not all of it
    loud: bool = False  # the user is warned of that


def within_budget(documents: Iterable[Document], each: int, total: int) -> list[Document]:
    """Drop empty and repeated texts and cut the rest to size, saying so. Earlier ones win."""
    unique: dict[object, Document] = {}
    for document in documents:
        if document.text or document.problem:
            unique.setdefault(document.text or document, document)
    kept: list[Document] = []
    for index, document in enumerate(unique.values()):
        size = min(len(document.text), each)
        if size > total:
            first, *rest = list(unique.values())[index:]
            silent = (replace(d, text="", problem=d.problem or _NO_ROOM) for d in rest)
            return [*kept, _left_out([first, *(d for d in rest if d.text)]), *silent]
        kept.append(_cut(document, each))
        total -= size + len(str(document.path)) * bool(size)
    return kept


def _cut(document: Document, limit: int) -> Document:
    if len(document.text) <= limit:
        return document
    head = document.text[:limit]
    if (line_end := head.rfind("\n")) > limit // 2:
        head = head[:line_end]
    rest = len(document.text) - len(head)
    text = f"{head}\n[{rest} more characters; read the file for them.]"
    return replace(document, text=text, problem=f"It is cut at {limit:,} characters.")


def _left_out(documents: list[Document]) -> Document:
    first, *others = documents
    names = [str(document.path) for document in others[:10]]
    if len(others) > len(names):
        names.append(f"{len(others) - len(names)} more")
    also = f" Likewise: {', '.join(names)}." if names else ""
    text = f"[Left out for size; read this file if it applies.{also}]"
    return Document(first.path, text, problem=_NO_ROOM)
