"""Reduces a source file to what its tests demand, whatever its layout, comments and quotes."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# ast-grep panics on a language that it lacks.
LANGUAGES = {
    suffix: language
    for language, suffixes in {
        "python": ".py",
        "javascript": ".js .jsx .mjs .cjs",
        "typescript": ".ts .mts .cts",
        "tsx": ".tsx",
        "go": ".go",
        "rust": ".rs",
        "java": ".java",
        "kotlin": ".kt",
        "scala": ".scala",
        "csharp": ".cs",
        "ruby": ".rb",
        "php": ".php",
        "swift": ".swift",
        "elixir": ".ex .exs",
        "c": ".c",
        "cpp": ".cc .cpp .cxx",
    }.items()
    for suffix in suffixes.split()
}
_BLOCKS = re.compile(
    r"(?:statement_|do_)?block|body_statement|block_body|compound_statement|statements"
    r"|(?:statement|declaration)_list|(?:class|template)_body"
)
_STRING = re.compile(r"(?:\w+_)?string(?:_literal)?|char(?:acter)?_literal|regex")
_NUMBER = re.compile(r"\.?\d[\w.]*|[Tt]rue|[Ff]alse")
_NOISE = frozenset("(),;{}")

# These are matched against a statement's tokens, joined by spaces, with each string as `"`.
_IMPORT = re.compile(
    r"(?:import|from|use|using|package|require\w*|#include) (?!\.)|.*= require \"$"
)
_TEST = re.compile(
    r"(?:^| )(?:def|func|function) [Tt]est|^(?:Deno \. |t \. )?[xf]?(?:it|test|specify|scenario)"
    r"(?: \. (?:each|skip\w*|only|todo|fixme|fail\w*|concurrent|serial|for|runIf)\b| \")"
    r"|# \[ (?:\w+ :: )?(?:rs)?test\b|@ (?:Parameterized|Repeated)?Test\b"
    r"|\[ (?:Fact|Theory|Test(?:Method|Case)?)\b|^TEST(?:_[FP]|_CASE)? |^int main\b"
)
_NAME = re.compile(r"\b(?:def|func|function|fn|fun|void|Task|class|mod) (\w+)")
_SUITE = re.compile(
    r"(?:^| )(?:class|mod) \w|^(?:RSpec \. |test \. )?[xf]?(?:describe|context|suite) [.\"A-Z]"
)
_ASSERTION = re.compile(
    r"(?i:\b(?:debug_|prop_|self \. |XCT)?(?:assert|refute))|\b(?:expect|is_expected|verify) (?!\")"
    r"|\b(?:should|must_|EXPECT_)\w*|\b(?:raises|warns|fail|panic !|require \.|REQUIRE|CHECK) "
    r"|\bt \. (?:Error|Fatal|Fail|is\b|true|false|deepEqual|equal|throws)|\. to(?:Be|Equal|Have)"
    r"|^unittest \. main|^# \[ cfg test \] mod \w+$|\breturn (?:1|EXIT_FAILURE)$"
)
_SKIP = re.compile(
    r"\b(?:mark|pytest|unittest|self|this|t|ctx|it|test|describe|context|suite) \. (?:\w+ \. )?"
    r"(?:[sS]kip\w*|xfail|importorskip|expectedFailure|todo|fixme|fail(?:s|ing)|runIf)\b"
    r"|^(?:x(?:it|test|describe|context|specify)|skip|pending)\b(?! [=.])"
    r"|\b(?:skip|todo) : (?!false)|@ Test .*\benabled = false|\bDISABLED_\w"
    r"|@ (?:skip\w*|expectedFailure|Disabled\w*|Ignore|tag :skip)"
    r"|\[ (?:ignore|Ignore|should_panic)\b"
    r"|\bSkip =|\b(?:SkipTest|markTest\w+|GTEST_SKIP|XCTSkip\w*|assume(?:True|False))\b"
    r"|__test__ = False|# \[ cfg (?!test \])[^\]]*|\b(?:sys|os|process|pytest) \. _?[eE]xit 0\b"
)
# These leave a test in place but can keep it from failing, or from reaching the code under test.
_BYPASS = re.compile(
    r"^del [\w .]*[Tt]est|^def (?:load_tests|assert[A-Z]\w*)|\. assert\w+ =(?!=)|^async def test"
    r"|^#define NDEBUG|@ Test .*\bexpected\w* ="
    r"|(?:@|\bwith|mock(?:er)? \.) patch\b|monkeypatch \. setattr|\b(?:jest|vi) \. (?:mock|spyOn)"
)
BYPASSED = "bypassed by "
_FOCUS = re.compile(r"^(?:(?:it|test|describe|context|suite) \. only|fit|fdescribe|fcontext) [.\"]")
_GUARD = re.compile(r"(?:if|unless|try|while|begin) |(?:try|begin)$|with .*\bsuppress\b")
_FUNCTION = re.compile(r"\b(?:def|function|lambda)\b|=>")
_RETURN = re.compile(
    r"(?:if .*)?\b(?:return|continue|break|yield)(?: None| Ok| undefined| [tT]rue| 0| if .*)?"
)


@dataclass
class Demands:
    tests: Counter[str] = field(default_factory=Counter)
    assertions: Counter[str] = field(default_factory=Counter)  # each with the conditions on it
    values: Counter[str] = field(default_factory=Counter)  # inputs, tables, expected results
    skips: dict[str, set[str]] = field(default_factory=dict)  # by test
    focused: int = 0
    imported: set[str] = field(default_factory=set)  # every word of its imports
    defined: set[str] = field(default_factory=set)


@dataclass
class _Statement:
    tokens: list[str] = field(default_factory=list)  # outside nested blocks
    blocks: list[SgNode] = field(default_factory=list)

    @property
    def shape(self) -> str:
        return " ".join('"' if token[0] == '"' else token for token in self.tokens)


@dataclass(frozen=True)
class _Place:
    collected: bool  # the runner would find a test defined here
    counts: bool  # false in the product half of a Rust file
    skips: tuple[set[str], ...]  # of the file, then each suite, then the test
    guards: str = ""
    in_test: bool = False
    in_helper: bool = False  # in a function that is neither a test nor run before each


def demands(path: PurePath, content: bytes | None, collected: bool) -> Demands:
    """`collected` says whether the runner would look for tests in a file of this name."""
    from ast_grep_py import SgRoot

    text = (content or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    language = LANGUAGES[path.suffix.lower()]
    reader = _Reader(language)
    constraints = set(re.findall(r"^//go:build .*", text, re.MULTILINE))
    counts = language != "rust" or "tests" in path.parts or path.stem == "tests"
    reader.block(SgRoot(text, language).root(), _Place(collected, counts, (constraints,)))
    if path.name == "__init__.py":
        reader.skips.append(("all in its folder", (constraints,)))
    for name, levels in reader.skips:
        reader.found.skips.setdefault(name, set()).update(*levels)
    return reader.found


class _Reader:
    def __init__(self, language: str) -> None:
        self.language = language
        self.found = Demands()
        self.skips: list[tuple[str, tuple[set[str], ...]]] = []
        self.returned = False  # the current test may have returned by now
        self.assigned: Counter[str] = Counter()  # its variables so far

    def block(self, block: SgNode, place: _Place) -> None:
        statements = _statements(block)
        if self.language == "python":  # a later definition replaces an earlier one
            names = [_NAME.search(statement.shape) for statement in statements]
            last = {name[1]: index for index, name in enumerate(names) if name}
            statements = [
                s for i, s in enumerate(statements) if not (n := names[i]) or last[n[1]] == i
            ]
        for statement in statements:
            self._statement(statement, place)

    def _statement(self, statement: _Statement, place: _Place) -> None:
        shape, tokens = statement.shape, statement.tokens
        if shape == '"' or (_IMPORT.match(shape) and not statement.blocks):
            self.found.imported.update(filter(str.isidentifier, tokens))
            return
        values = [token for token in tokens if token[0] == '"' or _NUMBER.fullmatch(token)]
        named = _NAME.search(shape)
        is_test = bool(_TEST.search(shape) and statement.blocks)
        if len(place.skips) == 1 and not place.in_helper and (named or tokens[1:2] == ["="]):
            self.found.defined.add(named[1] if named else tokens[0])
        inner = place.in_helper
        if is_test or (statement.blocks and _SUITE.search(shape)):
            values += ["TestCase"] * ("TestCase" in shape)
            title = next((value for value in values[::-1] if value[0] == '"'), shape)
            if not named and title in values:
                values.remove(title)
            plain_class = self.language == "python" and re.search(r"class (?!Test)\w+ :$", shape)
            place = replace(
                place,
                collected=place.collected and not plain_class,
                counts=place.counts or is_test or bool(re.search("cfg test|mod tests?$", shape)),
                skips=(*place.skips, set()),
            )
            if is_test and place.collected and not (named and place.in_test):
                name = named[1] if named else title.strip('"')
                self.found.tests[name] += 1
                self.skips.append((name, place.skips))
                place, inner = replace(place, in_test=True, in_helper=False), False
                self.returned, self.assigned = False, Counter()
        elif statement.blocks and _FUNCTION.search(shape):
            inner = place.in_test or not re.search(r"(?i)\bdef set_?up|^before", shape)

        if place.counts or "cfg test ] mod" in shape:
            self._record(shape, tokens, values, place, bool(named and statement.blocks))
        place = replace(place, in_helper=inner)
        if _GUARD.match(shape):
            place = replace(place, guards=f"{place.guards}{' '.join(tokens)} ")
        for block in statement.blocks:
            self.block(block, place)

    def _record(
        self, shape: str, tokens: list[str], values: list[str], place: _Place, defines: bool
    ) -> None:
        self.found.focused += bool(_FOCUS.match(shape))
        if skip := _SKIP.search(shape):
            condition = " ".join(tokens) if re.search("(?i)skip(if|unless)", shape) else ""
            place.skips[-1].add(f"{place.guards}{skip[0]} {_NAME.sub('', condition)}")
            if not defines:
                return
            values = list((Counter(values) - Counter(_excuses(tokens))).elements())
        own = not (place.in_helper or (defines and "fixture" in shape))
        if own and (bypass := _BYPASS.search(shape)):
            place.skips[-1].add(BYPASSED + bypass[0])
        if place.in_test and tokens[1:2] == ["="]:
            self.assigned[tokens[0]] += 1
            values += [token for token in tokens[2:] if token in self.found.imported]
        if _ASSERTION.search(shape) and not defines:
            reach = "helper" if not place.in_test else "maybe" if self.returned else "test"
            # Assigning to a variable once more changes what an assertion on it is about.
            again = [n for token in tokens if place.in_test and (n := self.assigned[token]) > 1]
            self.found.assertions[f"{reach} {again} {place.guards}{' '.join(tokens)}"] += 1
        elif not re.match(r"(?:print\w*|console \. \w+|t \. Logf?|puts|if __name__) ", shape):
            self.found.values.update(f"{tokens[0]} {value}" for value in values)
        if place.in_test and not place.in_helper and _RETURN.fullmatch(shape):
            self.returned = True


def _excuses(tokens: list[str]) -> list[str]:
    """The tokens of the decorators that skip a test. Removing those asks more, not less."""
    parts = (list(part) for _, part in groupby(tokens, lambda token: token in ("@", "#", "def")))
    return [t for part in parts if _SKIP.search(_Statement(["@", *part]).shape) for t in part]


def _statements(block: SgNode) -> list[_Statement]:
    statements = [_Statement()]
    for child in block.children():
        if child.is_named():
            _gather(child, statements[-1])
            if child.kind() != "attribute_item" and "comment" not in child.kind():
                statements.append(_Statement())  # a Rust attribute belongs to the next item
    return [statement for statement in statements if statement.tokens or statement.blocks]


def _gather(root: SgNode, statement: _Statement) -> None:
    pending = [root]
    while pending:
        node = pending.pop()
        kind = node.kind()
        if "comment" in kind:
            continue
        if _BLOCKS.fullmatch(kind):
            statement.blocks.append(node)
        elif kind != "concatenated_string" and _STRING.fullmatch(kind) and node.is_named():
            statement.tokens.append('"' + re.sub(r"""\\?["'`]""", "", node.text()))
        elif kind in ("float", "integer", "number"):
            statement.tokens.append(_number(node.text()))
        elif kind in ("argument_list", "arguments") and node.text() == "()":
            statement.tokens.append("()")  # `assert done()` is not `assert done`
        elif children := node.children():
            pending += children[::-1]
        elif (token := node.text().strip()) and token not in _NOISE and token != "\\":
            statement.tokens.append(token)


def _number(text: str) -> str:
    """One spelling for the many that formatters turn into each other, such as `.5` and `0.50`."""
    try:
        return text if text.isdigit() else str(complex(text)).strip("()")
    except ValueError:
        return text.lower()
