"""Splits a shell line into the programs it calls, with the folder and variables of each."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from outrider.workspace.shell.runners import launcher_length

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_LENGTH = 200_000
MAX_DEPTH = 100

SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_OPERATORS = {"&&", "||", "|", "|&", ";", "&"}
# The grammar lets a redirection swallow the list before it, so these are flattened and the
# shell's precedence is applied to the flat sequence.
_TRANSPARENT = {"list", "pipeline", "redirected_statement", "heredoc_redirect"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_SUBSHELLS = {"subshell", *_SUBSTITUTIONS}
_SYNTAX = {"comment", "heredoc_start", "heredoc_body", "heredoc_end", "herestring_redirect"}
_DERAILS = {"exit", "return", "exec", "trap", "alias", "eval", "hash"}
_DROPPED = {"time", "exec", "command", "nohup"}
_VARIABLE = re.compile(r"\$\{?(\w+)")


@dataclass
class Invocation:
    words: list[str]  # the program and its arguments, unquoted, without launchers such as `uv run`
    cwd: Path | None  # None after a `cd` that cannot be followed
    alone: str | None  # a line that repeats this call and nothing else, if there is one
    decides: bool  # the whole line exits 0 only if this call ran and did
    writes: bool  # its output goes to a file
    launchers: list[str] = field(default_factory=list)  # the words before `words`
    piped: bool = False  # it reads the output of the call before it
    captured: bool = False  # its output becomes part of the line, as in `$(…)`


@dataclass
class Line:
    calls: list[Invocation] = field(default_factory=list)
    whole: bool = True  # all of it was understood
    read: list[Path] = field(default_factory=list)  # the files that it redirects from
    written: list[Path] = field(default_factory=list)


@dataclass
class _Scope:
    cwd: Path | None
    exported: tuple[str, ...] = ()
    launchers: tuple[str, ...] = ()
    private: frozenset[str] = frozenset()  # variables that exist on this line only
    pipefail: bool = False


@dataclass
class _Step:
    node: SgNode
    then: str = ";"
    writes: bool = False
    late_arguments: list[SgNode] = field(default_factory=list)  # as in `pytest >log -q`


def calls(line: str, cwd: Path) -> list[Invocation]:
    """The calls in written order. A line past the limits of length or nesting has none."""
    reader = _Reader()
    reader.read(line, _Scope(cwd), decides=True, writes=False, depth=0)
    return reader.found


def parse(line: str, cwd: Path) -> Line:
    """Every call, in no set order: those in here-documents too, and `sh -c` left as it is."""
    reader = _Reader(thorough=True)
    reader.read(line, _Scope(cwd), decides=False, writes=False, depth=0)
    return reader.line


class _Reader:
    def __init__(self, thorough: bool = False) -> None:
        self.line, self._thorough = Line(), thorough
        self.found = self.line.calls
        self.derailed = False  # something earlier may end the line or redefine its commands

    def read(self, line: str, scope: _Scope, decides: bool, writes: bool, depth: int) -> None:
        from ast_grep_py import SgRoot

        if len(line) > MAX_LENGTH:
            self.line.whole = False
            return
        root = SgRoot(line.encode(errors="replace").decode(), "bash").root()
        sound, start = not root.find(kind="ERROR"), scope.cwd
        self.line.whole &= sound
        self._sequence(root, scope, decides and sound, writes, depth)
        if self._thorough and depth < MAX_DEPTH:
            self._redirections(root, {start, *(call.cwd for call in self.found)}, depth)

    def _redirections(self, root: SgNode, folders: set[Path | None], depth: int) -> None:
        """Which of the line's `folders` each is opened in is not worked out."""
        kinds = ("heredoc_body", "herestring_redirect", "file_redirect")
        for node in root.find_all({"rule": {"any": [{"kind": kind} for kind in kinds]}}):
            for inner in node.find_all(kind="command"):
                self._command(_Step(inner), _Scope(None), False, False, depth + 1)
            if node.kind() == "heredoc_body" and _expands(node):  # the grammar misses backticks
                for script in re.findall(r"(?<!\\)`([^`]+)`", node.text()):
                    self.read(script, _Scope(None), False, False, depth + 1)
            for target in node.field_children("destination")[:1]:
                places = filter(None, (_follow(f, _unquote(target.text())) for f in folders))
                (self.line.written if ">" in node.text() else self.line.read).extend(places)

    def _sequence(
        self, parent: SgNode, scope: _Scope, decides: bool, writes: bool, depth: int
    ) -> None:
        steps = _steps(parent) if depth < MAX_DEPTH else []
        self.line.whole &= depth < MAX_DEPTH
        piped = ("|", "|&")
        joined_by = ";"  # what leads to the current pipeline
        # Past this step only `&&` and pipes remain, so a failure there fails the whole.
        last_break = max(
            (i for i, step in enumerate(steps[:-1]) if step.then not in ("&&", *piped)), default=-1
        )
        negated = False
        for index, step in enumerate(steps):
            negated |= step.node.kind() == "negated_command"
            fed, first = index > 0 and steps[index - 1].then in piped, len(self.found)
            own = (
                decides
                and joined_by != "||"
                and steps[-1].then != "&"
                and (step.then not in piped or scope.pipefail)
                and index > last_break
                and not negated
            )
            forked = fed or step.then in (*piped, "&") or step.node.kind() in _SUBSHELLS
            self._step(step, replace(scope) if forked else scope, own, writes, depth + 1)
            for call in self.found[first:]:
                call.captured |= step.node.kind() in _SUBSTITUTIONS
                if fed and not call.captured:
                    call.piped, fed = True, False
            self.derailed |= step.then == "&"
            if step.then not in piped:
                joined_by, negated = step.then, False

    def _step(self, step: _Step, scope: _Scope, decides: bool, writes: bool, depth: int) -> None:
        node, kind = step.node, step.node.kind()
        writes = writes or step.writes
        if kind == "command":
            self._sequence(node, replace(scope), False, False, depth)  # its substitutions
            self._command(step, scope, decides, writes, depth)
            return
        if writes and kind == "file_redirect":
            self.found.append(Invocation([":"], scope.cwd, None, False, True))
        elif kind == "declaration_command" and node.text().startswith("export"):
            assignments = [c for c in node.children() if c.kind() == "variable_assignment"]
            scope.exported += tuple(map(_source, assignments))
        elif kind in ("variable_assignment", "for_statement"):
            name = node.field("name") or node.field("variable")
            scope.private |= {name.text()} if name else set()
        self.derailed |= kind == "function_definition"
        grouping = kind in ("subshell", "compound_statement")
        self._sequence(node, scope, decides and grouping, writes, depth)

    def _command(self, step: _Step, scope: _Scope, decides: bool, writes: bool, depth: int) -> None:
        parts = [part for part in step.node.children() if not part.kind().endswith("_redirect")]
        own = [_source(part) for part in parts if part.kind() == "variable_assignment"]
        sources = [_source(part) for part in parts[len(own) :] + step.late_arguments]
        words = list(map(_unquote, sources))
        while len(words) > 1 and words[0] in _DROPPED and not words[1].startswith("-"):
            del words[0], sources[0]
        start = launcher_length(words)
        exported = (*scope.exported, *own)
        launchers = (*scope.launchers, *sources[:start])
        if self._thorough and start == len(words):  # `env` alone is a program
            start = 0
        before, words, sources = words[:start], words[start:], sources[start:]
        if not words:
            return
        if Path(words[0]).name in SHELLS and not self._thorough:
            flag = next((i for i, w in enumerate(words[:-1]) if re.fullmatch(r"-\w*c\w*", w)), 0)
            if flag:
                pipefail = "pipefail" in words[:flag]
                inner = _Scope(scope.cwd, exported, launchers, scope.private, pipefail)
                self.read(words[flag + 1], inner, decides, writes, depth)
                return
        alone = " ".join((*exported, *launchers, *sources))
        expanded = re.sub(r"""("(?:\\.|[^"\\])*")|'[^']*'""", r"\1", alone)
        repeatable = not (
            re.search(r"[$<>]\(|`", expanded) or scope.private & set(_VARIABLE.findall(expanded))
        )
        decides = decides and not self.derailed
        self.found.append(
            Invocation(words, scope.cwd, alone if repeatable else None, decides, writes, before)
        )
        gives_up = words[0] == "exit" and words[1:] == ["1"]
        self.derailed |= words[0] in _DERAILS and not gives_up
        _apply_builtin(words, scope)


def _expands(body: SgNode) -> bool:
    start = next((node for node in body.prev_all() if node.kind() == "heredoc_start"), body)
    return not re.search(r"""['"\\]""", start.text())


def _apply_builtin(words: list[str], scope: _Scope) -> None:
    operands = [word for word in words[1:] if word not in ("--", "-P", "-L")]
    if words[0] in ("cd", "pushd", "popd"):
        scope.cwd = _follow(scope.cwd, operands[0]) if operands else None
    elif words[0] == "set" and "pipefail" in words:
        scope.pipefail = words[words.index("pipefail") - 1].startswith("-")
    elif words[0] in ("source", ".") and operands and operands[0].endswith("bin/activate"):
        # What activation does, said without running the script again.
        script = _follow(scope.cwd, operands[0])
        if script:
            folder, programs = (shlex.quote(str(script.parents[n])) for n in (1, 0))
            scope.exported += (f"VIRTUAL_ENV={folder}", f'PATH={programs}:"$PATH"')


def _follow(cwd: Path | None, target: str) -> Path | None:
    target = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(Path.home()), target)
    target = re.sub(r"^(\$PWD|\$\{PWD\})(?=/|$)", ".", target)
    if target == "-" or re.search(r"[$`*?]", target) or not (cwd or target.startswith("/")):
        return None
    return Path(os.path.normpath((cwd or Path()) / target))


def _steps(parent: SgNode) -> list[_Step]:
    steps: list[_Step] = []
    for node in _flatten(parent):
        kind = node.kind()
        if kind in _OPERATORS and steps:
            steps[-1].then = kind
        elif kind == "file_redirect":
            target, *late = node.field_children("destination") or [node]
            harmless = re.fullmatch(r"\d|-|/dev/\w+", target.text()) or ">" not in node.text()
            if not steps:
                steps.append(_Step(node))
            steps[-1].writes |= not harmless
            steps[-1].late_arguments += late
        elif node.is_named() and kind not in _SYNTAX:
            steps.append(_Step(node))
    return steps


def _flatten(parent: SgNode) -> Iterator[SgNode]:
    pending = parent.children()[::-1]
    while pending:
        node = pending.pop()
        if node.kind() in _TRANSPARENT:
            pending += node.children()[::-1]
        else:
            yield node


def _source(node: SgNode) -> str:
    """A word as written, less the two substitutions whose result is known."""
    text = node.text()
    if node.kind() == "raw_string":
        return text
    return text.replace("$(pwd)", "${PWD}").replace("$(nproc)", str(os.cpu_count() or 1))


def _unquote(source: str) -> str:
    try:
        return " ".join(shlex.split(source))
    except ValueError:
        return source
