"""For files that hold both code and tests: one version's code with another version's tests."""

import ast
import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator, MutableMapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ast_grep_py import SgNode

Spans = dict[str, tuple[int, int]]  # by the name of what they belong to

_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava", "tap", "c8", "nyc")
_TOOLS = ("pytest", "coverage", "tox", "poe")


def mixed(path: PurePosixPath, *, code: bytes, tests: bytes) -> bytes:
    """`code` with the tests of `tests`. It is `code` itself if they are the same, or unreadable."""
    mix = _MIXERS.get(path.name) or _MIXERS.get(path.suffix)
    try:
        texts = [content.decode("utf-8-sig") for content in (code, tests)] if mix else []
        result = mix(*texts) if mix else None
    except (ValueError, SyntaxError, RecursionError, configparser.Error, AttributeError, TypeError):
        return code
    return code if result is None or result == texts[0] else result.encode()


def _swap(into: MutableMapping[str, Any], other: MutableMapping[str, Any], keys: Any) -> bool:
    differing = [key for key in keys if into.get(key) != other.get(key)]
    for key in differing:
        if key in other:
            into[key] = other[key]
        else:
            del into[key]
    return bool(differing)


def _package(code: str, tests: str) -> str:
    package = json.loads(code)
    return json.dumps(package) if _swap(package, json.loads(tests), _PACKAGE_KEYS) else code


def _pyproject(code: str, tests: str) -> str:
    import tomlkit

    project, other = tomllib.loads(code), tomllib.loads(tests).get("tool", {})
    return tomlkit.dumps(project) if _swap(project.setdefault("tool", {}), other, _TOOLS) else code


def _setup(code: str, tests: str) -> str:
    def read(text: str) -> dict[str, dict[str, str]]:
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections()}

    ours, other = read(code), read(tests)
    if not _swap(ours, other, {n for n in (*ours, *other) if set(n.split(":")) & set(_TOOLS)}):
        return code
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(ours)
    parser.write(text)
    return text.getvalue()


def _splice(code: str, tests: str, spans: Callable[[str], Spans], mark: str) -> str:
    """Each span that bears the mark in either version is taken from `tests`."""
    theirs = {name: tests[start:end] for name, (start, end) in spans(tests).items()}
    ours = spans(code)
    for name, (start, end) in sorted(ours.items(), key=lambda item: item[1], reverse=True):
        wanted = theirs.get(name, "" if name.startswith("test ") else code[start:end])
        if re.search(mark, code[start:end] + wanted):
            code = code[:start] + wanted + code[end:]
    gone = (text for name, text in theirs.items() if name.startswith("test ") and name not in ours)
    return "\n".join([code, *gone])


def _python(code: str, tests: str) -> str:
    return _splice(code, tests, _docstrings, ">>>") if ">>>" in code + tests else code


def _docstrings(text: str) -> Spans:
    """Whole lines. Where there is none, the place for one."""
    lines = io.StringIO(text, newline="").readlines()
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line))

    def walk(node: ast.AST, name: str) -> Iterator[tuple[str, tuple[int, int]]]:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            name = f"{name}.{getattr(node, 'name', '')}"
            if (first := next(iter(node.body), None)) and first.lineno > getattr(node, "lineno", 0):
                line = min(n.lineno for n in (first, *getattr(first, "decorator_list", ()))) - 1
                end = first.end_lineno if ast.get_docstring(node) is not None else None
                yield name, (starts[line], starts[end or line])
        for child in ast.iter_child_nodes(node):
            yield from walk(child, name)

    return dict(walk(ast.parse(text), ""))


def _rust(code: str, tests: str) -> str:
    return _splice(code, tests, _rust_spans, r"```|#\[")


def _rust_spans(text: str) -> Spans:
    """Each test item with its attributes, and the documentation of every other item."""
    from ast_grep_py import SgRoot

    def walk(parent: "SgNode", outer: str) -> Iterator[tuple[str, tuple[int, int]]]:
        before: list[SgNode] = []
        for node in parent.children():
            if node.kind() in ("attribute_item", "line_comment"):
                before += [] if node.text().startswith("//!") else [node]
                continue
            named, start = node.field("name"), (before[0] if before else node).range().start.index
            name = f"{outer}/{named.text() if named else node.text().partition('{')[0]}"
            marks = "".join(n.text() for n in before if n.kind() == "attribute_item")
            if re.search(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?(?:rs)?test\b)", marks):
                if not outer:
                    yield f"test {name}", (start, node.range().end.index)
            elif node.is_named():
                code = next((n for n in before if n.kind() == "attribute_item"), node)
                yield name, (start, code.range().start.index)
                if node.kind() in ("impl_item", "mod_item", "trait_item") and (
                    body := node.field("body")
                ):
                    yield from walk(body, name)
            before = []

    spans = dict(walk(SgRoot(text, "rust").root(), ""))
    if inner := re.search(r"(?m)(?:^//!.*\n)+", text):
        spans["//!"] = inner.span()
    return spans


_MIXERS: dict[str, Callable[[str, str], str]] = {
    "package.json": _package,
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup,
    ".py": _python,
    ".rs": _rust,
}
