"""Finds pytest files whose cases are computed, so that a change to the code can drop some."""

import ast
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from outrider.features.check.discovery import text_of
from outrider.features.check.runs import unit


def with_computed_cases(root: Path, tests: Iterable[str]) -> list[str]:
    computes = cache(lambda file: _computes_cases(text_of(file)))
    names = {unit(test) for test in tests if test.endswith("]") and unit(test).endswith(".py")}
    return [
        name
        for name in sorted(names)
        if computes(root / name)
        or any(computes(root / f / "conftest.py") for f in Path(name).parents)
    ]


def _computes_cases(source: str) -> bool:
    if "param" not in source:
        return False
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # it may be for a later Python
        return True
    nodes = list(ast.walk(tree))
    # A name that is used in any other way may be added to.
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    cases = [value for node in nodes if isinstance(node, ast.Call) for value in _cases(node)]
    uses.subtract(value.id for value in cases if isinstance(value, ast.Name))
    constants = {
        target.id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name) and uses[target.id] == 1
    }
    values = (constants.get(v.id, v) if isinstance(v, ast.Name) else v for v in cases)
    return not all(map(_is_written_out, values))


def _cases(call: ast.Call) -> list[ast.expr]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    keyword = {"parametrize": "argvalues", "fixture": "params"}.get(name or "")
    named = [word.value for word in call.keywords if keyword and word.arg == keyword]
    return named or (call.args[1:2] if name == "parametrize" else [])


def _is_written_out(value: ast.expr) -> bool:
    if isinstance(value, ast.List | ast.Tuple | ast.Set):
        return not any(isinstance(item, ast.Starred) for item in value.elts)
    return isinstance(value, ast.Constant)
