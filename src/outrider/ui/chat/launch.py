"""Starts the runtime, and only then loads the rest of the chat, so that the two overlap."""

import asyncio
import importlib
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.runtime.client.options import Options
from outrider.runtime.client.pool import Pool
from outrider.runtime.client.prepare import prepare_session, require_tools, workspace
from outrider.ui.chat.screen import Screen


async def converse(screen: Screen, directory: Path, options: Options) -> None:
    """Until it is cancelled. Whatever runs then is stopped, and every process ends."""
    if options.attempts is not None:
        raise UsageError("In the chat, type /attempts N TASK in place of --attempts.")
    # Off the loop, as a local server may load its model before it tells the window.
    request, config = await asyncio.to_thread(prepare_session, workspace(directory), options)
    require_tools(config)
    pool = Pool()
    try:
        pool.runtime(config)
        await asyncio.to_thread(importlib.import_module, "outrider.ui.chat.dispatch")
        from outrider.ui.chat.dispatch import serve

        await serve(screen, pool, request)
    finally:
        await pool.close()
