"""The team panel while 50 agents make 2,000 requests, in real dsh and Chromium.

    python benchmarks/panel.py [AGENTS] [REQUESTS]

The scripted model answers at once, and dsh redraws its own lists at every request. So the run is
made twice, with the panel closed and open. A long task blocks the page for 50 ms or more.
"""

import contextlib
import math
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

import pytest
from playwright.sync_api import Browser

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from page import Chat, address, chromium, expect
from world import World, call

from outrider.testing import Calls, Read, Say, Stall

PATIENCE = 400  # seconds for all the requests
WATCH = """() => {
  window.seen = { frames: [], long: [] }
  new PerformanceObserver(list => seen.long.push(...list.getEntries().map(e => e.duration)))
    .observe({ type: 'longtask' })
  const frame = before => requestAnimationFrame(now => (seen.frames.push(now - before), frame(now)))
  requestAnimationFrame(frame)
}"""
STATUS_CALLS = """async ([url, body]) => {
  const times = []
  for (let n = 0; n < 30; n++) {
    const start = performance.now()
    const headers = { 'Content-Type': 'application/json' }
    const reply = await (await fetch(url, { method: 'POST', headers, body })).json()
    if (!reply.result.value.value.team) throw new Error('That was no status.')
    times.push(performance.now() - start)
  }
  return times
}"""
DRAW = """async button => {
  const start = performance.now()
  button.click()
  while (!document.querySelector('.or-member')) await new Promise(requestAnimationFrame)
  await new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))
  return performance.now() - start
}"""


def script(agents: int, steps: int) -> dict[str, list[object]]:
    """Every subagent reads files, and its last request stays open, so that it is still at work."""
    reads = [Read(f"{n}.txt") for n in range(steps - 1)]
    names = [f"WORKER-{n:03}" for n in range(agents - 1)]
    tasks = [call("task", subagent_type="explore", prompt=name) for name in names]
    work = {name: [*reads, Stall("Nearly")] for name in names}
    return work | {"": [Say("Ready."), Calls(*tasks)]}


def start(world: World, browser: Browser, agents: int, steps: int) -> Chat:
    world.write({f"{n}.txt": f"File {n}\n" for n in range(steps)})
    world.configure(f"max_parallel = {agents}\n[roles.explore]\nmax_steps = {2 * steps}")
    world.serve(script(agents, steps))
    chat = Chat(
        browser,
        address(world.start("web", "--no-open", "--port", "0")),
        reduced_motion="no-preference",
    )
    chat.say("Get ready.")
    chat.sees("Ready.")
    return chat


def under_load(world: World, chat: Chat, requests: int) -> str:
    chat.page.evaluate(WATCH)
    started = time.monotonic()
    chat.say("Begin.")
    world.model.wait_for(requests, timeout=PATIENCE)
    seconds, seen = time.monotonic() - started, chat.page.evaluate("seen")
    frames, long = seen["frames"], seen["long"]
    return (
        f"{requests:,} requests in {seconds:.0f} s; frames: median {median(frames):.0f} ms, "
        f"p99 {quantiles(frames, n=100)[-1]:.0f} ms; "
        f"{len(long)} long tasks, longest {max(long, default=0):.0f} ms"
    )


def at_rest(chat: Chat, agents: int, requests: int) -> str:
    page = chat.page
    expect(chat.panel.locator("header")).to_contain_text(f"{requests:,} requests")
    expect(chat.panel.get_by_text("Working", exact=True)).to_have_count(agents)
    with page.expect_request("**/outriderApi/call") as sent:  # shows how to call the sidecar
        chat.picker.click()
    page.get_by_role("menu").wait_for()
    page.keyboard.press("Escape")
    body = sent.value.post_data.replace('"leads"', '"view"')
    status = page.evaluate(STATUS_CALLS, [sent.value.url, body])
    page.get_by_role("tab", name="Team").get_by_role("button", name="Close").click()
    expect(chat.panel).to_have_count(0)
    draw = chat.strip.locator("button:has(.or-icon-team)").evaluate(DRAW)
    return (
        f"status call: median {median(status):.0f} ms, slowest {max(status):.0f} ms; "
        f"drawing {agents} agents: {draw:.0f} ms"
    )


def main(agents: int = 50, at_least: int = 2000) -> None:
    steps = math.ceil(at_least / (agents - 1))
    requests = 2 + (agents - 1) * steps
    for panel in ("closed", "open"):
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            chromium("chromium") as browser,
            pytest.MonkeyPatch.context() as patch,
            contextlib.ExitStack() as stack,
        ):
            world = World(Path(folder).resolve(), patch, stack)
            chat = start(world, browser, agents, steps)
            if panel == "open":
                chat.open_team()
            print(f"panel {panel}: {under_load(world, chat, requests)}", flush=True)
            if panel == "open":
                print(at_rest(chat, agents, requests))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
