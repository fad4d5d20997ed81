"""The language servers of one workspace, started when first asked something."""

import asyncio
import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from outrider.base.errors import ToolError
from outrider.base.phrases import capped
from outrider.config.schema import LspSettings
from outrider.features.lsp import wording
from outrider.features.lsp.connection import STREAMS, Connection
from outrider.features.lsp.document import ServedFile
from outrider.features.lsp.introduced import introduced_errors
from outrider.features.lsp.known import Spec, candidates
from outrider.features.lsp.protocol import (
    WARNING,
    Hover,
    Location,
    Symbol,
    TextEdit,
    WorkspaceEdit,
    path_of,
)
from outrider.features.lsp.server import LanguageServer, about
from outrider.workspace.editing.change import Change
from outrider.workspace.reading.search import files_under
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn

_T = TypeVar("_T")
_ONE_OR_MORE: Any = Location | list[Location]


class LanguageServers:
    """Paths are absolute or relative to the workspace, and lines count from 1."""

    def __init__(
        self,
        workspace: Path,
        policy: Policy,
        configured: Mapping[str, LspSettings],
        env: Mapping[str, str],
        scratch: Path,
        *,
        cache: Path | None = None,
        timeout: float = 30,
    ) -> None:
        self._workspace, self._policy = workspace.resolve(), policy
        self._configured, self._env, self._scratch, self._cache = configured, env, scratch, cache
        self._timeout = timeout  # for one answer; an edit waits a tenth of it
        self._closed = False
        self._running: dict[str, LanguageServer] = {}
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def definition(self, path: Path, line: int, symbol: str) -> str:
        async with self._using(path, "definition") as (server, path):
            found = await _ask_at(server, "definition", path, line, symbol, _ONE_OR_MORE)
        places = [found] if isinstance(found, Location) else found or ()
        return wording.locations(places, self._workspace) or f"No definition of {symbol} found."

    async def references(self, path: Path, line: int, symbol: str) -> str:
        async with self._using(path, "references") as (server, path):
            context = {"includeDeclaration": True}
            found = await _ask_at(
                server, "references", path, line, symbol, list[Location], context=context
            )
            caveat = "\n[Still indexing: there may be more]" if server.connection.busy else ""
        return (wording.locations(found or (), self._workspace) or "No references found.") + caveat

    async def hover(self, path: Path, line: int, symbol: str) -> str:
        async with self._using(path, "hover") as (server, path):
            found = await _ask_at(server, "hover", path, line, symbol, Hover)
        return (wording.hover(found) if found else "") or f"Nothing is known about {symbol}."

    async def symbols(self, path: Path | None = None, query: str | None = None) -> str:
        """A file's outline; or, with `query`, matches in all code of that file's language."""
        if not query:
            if path is None:
                raise ToolError("Give a file for its outline, or a query to search the project.")
            async with self._using(path, "documentSymbol") as (server, path):
                found = await server.ask("textDocument/documentSymbol", about(path), list[Symbol])
            return wording.outline(found or ()) or "No symbols found."
        if path is None or (self._workspace / path).is_dir():
            path = await self._typical_file(self._workspace / (path or ""))
        async with self._using(path, "workspaceSymbol") as (server, path):
            found = await server.ask("workspace/symbol", {"query": query}, list[Symbol])
        nothing = f"No symbol in {path.suffix} files matches. For another language, give a file."
        return wording.matches(found or (), query, self._workspace) or nothing

    async def diagnostics(self, path: Path) -> str:
        async with self._using(path) as (server, path):
            found = await server.diagnostics(path, self._timeout / 3)
        if found is None:
            return f"{server.spec.name} has reported nothing on this file, good or bad."
        found = [each for each in found if each.is_error or each.severity == WARNING]
        found.sort(key=lambda each: (not each.is_error, each.range.start))
        lines = [wording.problem(each, path, self._workspace) for each in found]
        return capped(lines, 40) or "No errors or warnings."

    async def rename(self, path: Path, line: int, symbol: str, new_name: str) -> list[Change]:
        """The changes that would do it. Nothing is written."""
        if not re.fullmatch(r"(?!\d)[\w$#@'?!-]+", new_name):
            raise ToolError(f"`{new_name}` is not an identifier. Give the new name alone.")
        async with self._using(path, "rename") as (server, path):
            prepares = (server.offer("rename") or {}).get("prepareProvider")
            if prepares and not await _ask_at(server, "prepareRename", path, line, symbol, object):
                raise ToolError(f"`{symbol}` cannot be renamed: it is not this project's own name.")
            while True:
                edit = await _ask_at(
                    server, "rename", path, line, symbol, WorkspaceEdit, newName=new_name
                )
                edits = _by_file(edit) if edit else {}
                unseen = [each for each in edits if each not in server.open]
                if not unseen:
                    break
                # It may decode a file otherwise than we do: ask again, about our text.
                for each in unseen:
                    server.show(each, ServedFile.read(each))
            if server.connection.busy:
                raise ToolError(f"{server.spec.name} is still indexing and may miss uses. Retry.")
            changes = [
                Change(each, server.open[each].data, server.open[each].edited(edits[each]))
                for each in sorted(edits)
            ]
        if changes := [change for change in changes if change.before != change.after]:
            return changes
        raise ToolError(f"{server.spec.name} found nothing to rename. Use grep and edit instead.")

    async def introduced(self, changes: Sequence[Change]) -> str:
        """The errors that these committed changes caused, or "". Starts no server, never fails."""

        async def from_one(server: LanguageServer) -> list[str]:
            try:
                found = await introduced_errors(server, changes, self._timeout / 10)
            except (ToolError, TimeoutError):
                server.slow = True
                return []
            return [wording.problem(error, path, self._workspace) for path, error in found]

        ready = [s for s in self._running.values() if s.connection.alive and not s.slow]
        lines = [line for found in await asyncio.gather(*map(from_one, ready)) for line in found]
        return f"New errors:\n{capped(lines, 10)}" if lines else ""

    async def close(self) -> None:
        self._closed = True
        running, self._running = self._running, {}
        await asyncio.gather(*(server.connection.close() for server in running.values()))

    @contextlib.asynccontextmanager
    async def _using(
        self, path: Path, needs: str = ""
    ) -> AsyncIterator[tuple[LanguageServer, Path]]:
        """The file's server, up to date and ours alone, and the file's real path."""
        path = (self._workspace / path).resolve()
        ServedFile.read(path)  # a bad path should not start anything
        server = await self._server_for(path)
        if needs and server.offer(needs) is None:
            raise ToolError(f"{server.spec.name} does not offer {needs}. Use grep and read.")
        async with server.lock:
            await server.catch_up()
            server.show(path, ServedFile.read(path))
            await server.connection.let_work_finish()
            yield server, path
            server.slow = False

    async def _server_for(self, path: Path) -> LanguageServer:
        specs = candidates(path.name, self._configured, self._env)
        async with self._starting[specs[0].name]:
            for spec in specs:
                if server := self._running.get(spec.name):
                    if server.connection.alive:
                        return server
                    await server.connection.kill()
            failures = []
            for spec in specs:
                try:
                    return await self._start(spec)
                except ToolError as error:
                    failures.append(error)
            raise failures[0]

    async def _start(self, spec: Spec) -> LanguageServer:
        # ~/.cache is closed to it, and pylsp, for one, finds nothing if it cannot write a cache.
        writes = self._policy.permission != "read-only"
        own = self._cache if self._cache and writes else self._scratch
        env = {**self._env, "XDG_CACHE_HOME": str(own / "lsp"), **spec.env}
        try:
            process = await spawn(
                spec.command,
                self._policy,
                cwd=self._workspace,
                env=env,
                scratch=self._scratch,
                cache=self._cache,
                **STREAMS,
            )
        except OSError as error:
            raise ToolError(f"Cannot start {spec.name}: {error}. Use grep and read.") from None
        server = LanguageServer(Connection(spec, process, self._workspace, self._timeout))
        self._running[spec.name] = server  # already, so that closing ends it too
        try:
            if self._closed:
                raise ToolError("The language servers have been shut down.")
            async with server.lock:
                await server.start()
        except BaseException:
            await server.connection.kill()
            raise
        return server

    async def _typical_file(self, folder: Path) -> Path:
        """A file of the commonest language that has a server."""
        counts: Counter[str] = Counter()
        samples: dict[str, str] = {}
        async for name in files_under(folder):
            counts[ending := name.rpartition(".")[2]] += 1
            samples[ending] = max(name, samples.get(ending, ""))  # past the dot folders
        for ending, _ in counts.most_common(20):
            with contextlib.suppress(ToolError):
                candidates(samples[ending], self._configured, self._env)
                return folder / samples[ending]
        raise ToolError("No language server is installed for this code. Use grep instead.")


async def _ask_at(
    server: LanguageServer,
    what: str,
    path: Path,
    line: int,
    symbol: str,
    shape: type[_T],
    **more: object,
) -> _T | None:
    """Tries each place where the name stands on the line, until one has an answer."""
    for position in server.open[path].find(line, symbol):
        params = about(path) | {"position": position} | more
        if found := await server.ask(f"textDocument/{what}", params, shape):
            return found
    return None


def _by_file(edit: WorkspaceEdit) -> dict[Path, list[TextEdit]]:
    entries = list((edit.changes or {}).items()) if edit.document_changes is None else []
    for change in edit.document_changes or ():
        if change.text_document is None:
            raise ToolError("This rename would move files. Do it with bash and edit instead.")
        entries.append((change.text_document.uri, change.edits))
    edits: dict[Path, list[TextEdit]] = {}
    for uri, in_file in entries:
        known = edits.setdefault(path_of(uri).resolve(), [])
        known += [each for each in in_file if each not in known]  # a symlink repeats its target's
    return edits
