"""Aligning the tool calls of two attempts at one task."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

_SYNONYMS = {
    "shell": "bash",
    "exec_command": "bash",
    "update_plan": "todo",
    "read_file": "read",
    "write_file": "write",
    "edit_file": "edit",
    "multiedit": "edit",
    "apply_patch": "edit",
    "patch": "edit",
    "hashline_edit": "edit",
    "find": "glob",
    "todowrite": "todo",
    "todo_write": "todo",
    "subagent": "task",
    "webfetch": "web_fetch",
    "websearch": "web_search",
}


def _canonical(trace: Sequence[str]) -> list[str]:
    """Harnesses name the same tools differently."""
    names = (name.lower().lstrip("_") for name in trace)
    return [_SYNONYMS.get(name, name) for name in names]


def distance(a: Sequence[str], b: Sequence[str]) -> float:
    """Edit distance over the longer trace's length: 0 is the same, 1 is nothing in common."""
    return Levenshtein.normalized_distance(_canonical(a), _canonical(b))


def align(a: Sequence[str], b: Sequence[str]) -> list[tuple[str, str]]:
    """The calls side by side, with "" facing a call that the other lacks."""
    a, b = _canonical(a), _canonical(b)
    pairs: list[tuple[str, str]] = []
    for block in Levenshtein.opcodes(a, b):
        left, right = a[block.src_start : block.src_end], b[block.dest_start : block.dest_end]
        pairs += zip(left or [""] * len(right), right or [""] * len(left), strict=True)
    return pairs
