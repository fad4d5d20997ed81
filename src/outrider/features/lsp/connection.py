"""One language server's process: starting it, asking it, answering it and ending it."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE
from typing import Any

from outrider.base.errors import OutriderError, ToolError
from outrider.base.rpc import METHOD_NOT_FOUND, Disconnected, Peer, RemoteError
from outrider.features.lsp.known import Spec
from outrider.features.lsp.protocol import ASK_AGAIN, CAPABILITIES
from outrider.workspace.sandbox.process import Confined

STREAMS: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
_ACKNOWLEDGED = {
    "client/registerCapability",
    "client/unregisterCapability",
    "window/workDoneProgress/create",
    "window/showMessageRequest",
}


class Connection:
    def __init__(self, spec: Spec, process: Confined, workspace: Path, timeout: float) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.spec, self.workspace = spec, workspace
        self.capabilities: dict[str, Any] = {}
        self.on_diagnostics: Callable[[Any], None] = lambda params: None
        self._process, self._timeout = process, timeout
        self._folder = {"uri": workspace.as_uri(), "name": workspace.name}
        self._peer = Peer(spec.name, process.stdout, process.stdin, self._answer, "headers")
        self.notify = self._peer.notify
        self._last_words = b""
        self._busy_with: set[int | str] = set()
        self._idle = asyncio.Event()
        self._idle.set()
        self._tasks = [
            asyncio.create_task(self._peer.serve()),
            asyncio.create_task(self._overhear(process.stderr)),
        ]

    @property
    def alive(self) -> bool:
        return self._process.alive and not self._peer.closed.is_set()

    async def initialize(self) -> None:
        reply = await self.ask(
            "initialize",
            {
                "processId": None,  # ours may not be visible from inside the sandbox
                "clientInfo": {"name": "outrider"},
                "rootUri": self._folder["uri"],
                "workspaceFolders": [self._folder],
                "capabilities": CAPABILITIES,
                "initializationOptions": self.spec.options,
            },
        )
        if not isinstance(reply, dict) or not isinstance(reply.get("capabilities"), dict):
            raise ToolError(f"{self.spec.name} does not answer like a language server.")
        self.capabilities = reply["capabilities"]
        self.notify("initialized", {})

    async def ask(self, method: str, params: object) -> Any:
        try:
            async with asyncio.timeout(self._timeout):
                while True:
                    try:
                        return await self._peer.call(method, params)
                    except RemoteError as error:
                        if error.code not in ASK_AGAIN:
                            raise ToolError(f"{self.spec.name}: {str(error)[:400]}") from None
                    await asyncio.sleep(0.1)
        except TimeoutError:
            problem = f"{self.spec.name} did not answer in {self._timeout:g} s and was stopped"
        except Disconnected as error:
            await asyncio.wait(self._tasks, timeout=0.5)  # for its last words
            said = " ".join(self._last_words.decode(errors="replace").split())
            problem = f"{error}: {said}" if said else str(error)
        await self.kill()
        raise ToolError(f"Language server {problem}. Use grep and read, or retry to restart it.")

    @property
    def busy(self) -> bool:
        """While a server indexes, its answers are incomplete."""
        return bool(self._busy_with)

    async def let_work_finish(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), self._timeout / 2)

    async def close(self) -> None:
        try:
            with contextlib.suppress(OutriderError, TimeoutError):
                async with asyncio.timeout(0.5):
                    await self._peer.call("shutdown")
                    self.notify("exit")
                    await self._process.wait()
        finally:
            await self.kill()

    async def kill(self) -> None:
        await self._process.kill()
        await asyncio.wait(self._tasks)

    async def _overhear(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(2**16):
            self._last_words = (self._last_words + data)[-400:]

    async def _answer(self, method: str, params: Any) -> Any:
        if method == "textDocument/publishDiagnostics":
            self.on_diagnostics(params)
        elif method == "$/progress":
            self._note_progress(params["token"], params["value"].get("kind"))
        elif method == "workspace/configuration":
            return [None] * len(params["items"])
        elif method == "workspace/workspaceFolders":
            return [self._folder]
        elif method == "workspace/applyEdit":  # every change goes through the editing core
            return {"applied": False}
        elif method not in _ACKNOWLEDGED:
            raise RemoteError(f"{method} is not supported", METHOD_NOT_FOUND)
        return None

    def _note_progress(self, token: int | str, kind: str | None) -> None:
        if kind == "begin":
            self._busy_with.add(token)
            self._idle.clear()
        elif kind == "end":
            self._busy_with.discard(token)
            if not self._busy_with:
                self._idle.set()
