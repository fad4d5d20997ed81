"""Servers built on the official SDK: content, resources, prompts, the older transport and OAuth."""

import json
import sys

import pytest
import sdk_server
from world import call

from outrider.base.errors import UsageError
from outrider.testing import Calls, Say


def use(tool, **arguments):
    return call("tool", name=f"mcp__shop__{tool}", arguments=arguments)


def test_all_that_a_server_offers_reaches_the_model(world):
    world.configure(f"[mcp.shop]\ncommand = {json.dumps([sys.executable, sdk_server.__file__])}")
    resources = [use("resources"), use("resources", uri="shop://hours")]
    world.serve([use("get_file", path="a.py"), use("stock"), *resources, use("photo"), Say(".")])
    result = world.run()
    first, file, stock, listing, hours, photo = world.requests
    assert "Prices are in cents" not in first.text and photo.text.count("Prices are in cents") == 1
    assert all(text in file.text for text in ("repo://a.py", "FILE BODY", '{"sha":"abc123"}'))
    assert stock.text.count("4711") == 1
    assert "shop://hours: Opening hours" in listing.last and "NINE TO FIVE" in hours.last
    assert "image/png" in photo.last and "[image]" in photo.last and result.warnings == []

    assert "/mcp__shop__review ITEM" in world.run("/mcp", resume=result.session_id).answer
    world.run("/mcp__shop__review green apples", resume=result.session_id)
    assert "REVIEW green apples carefully." in world.requests[-1].text
    with pytest.raises(UsageError, match="review ITEM"):
        world.run("/mcp shop review", resume=result.session_id)
    world.restart()
    assert world.survivors() == []


def test_the_older_transport_and_a_role_with_one_tool(quick):
    agent = "---\ndescription: Counts\ntools: mcp__shop__stock\n---\nCount."
    quick.write({".claude/agents/counter.md": agent})
    quick.serve([use("stock"), use("photo")])
    with sdk_server.serving(sse=True) as url:
        shop = {"type": "sse", "url": "${SHOP_URL:-http://127.0.0.1:9}"}
        quick.write({"../home/.claude.json": json.dumps({"mcpServers": {"shop": shop}})})
        quick.setenv(SHOP_URL=url)
        quick.run(role="counter")
        quick.restart()
    assert "4711" in quick.requests[1].text and "not available" in quick.requests[2].last


def test_signing_in_renewing_and_signing_out(world):
    browser = world.folder / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request as r\nr.urlopen(sys.argv[1])\n"
    )
    browser.chmod(0o755)
    world.setenv(BROWSER=str(browser))
    accounts, store = sdk_server.Accounts(), world.home / "private/mcp/oauth.sqlite3"
    peeks = Calls(call("bash", command=f"grep -a token {store}"), call("read", filePath=str(store)))
    world.serve([use("stock"), Say("."), use("stock"), peeks, Say("."), use("stock"), Say(".")])
    with sdk_server.serving(accounts) as url:
        world.configure(f'[mcp.shop]\nurl = "{url}"')
        assert "outrider mcp login shop" in world.run().warnings[0]
        assert world.cli("mcp", "login", "shop").stdout == "Signed in to shop.\n"
        (first,) = accounts.access
        accounts.access.clear()  # as when it has expired
        assert world.run().warnings == [] and "4711" in world.requests[-1].text
        (second,) = accounts.access
        assert second.encode() in store.read_bytes() and first != second
        assert second not in world.requests[-1].text and "closed" in world.requests[-1].text
        assert world.cli("mcp", "logout", "shop").returncode == 0
        assert "outrider mcp login shop" in world.run().warnings[0]
        world.restart()
    assert "no remote MCP server 'gone'" in world.cli("mcp", "login", "gone").stderr
