"""An MCP server built on the official SDK. As a program it serves stdio; `serving` is remote."""

import base64
import contextlib
import secrets
import socket
import threading
import time

import uvicorn
from mcp import types
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def build(**options):
    server = MCPServer("shop", instructions="Prices are in cents.", log_level="CRITICAL", **options)

    @server.tool()
    def get_file(path: str) -> types.CallToolResult:
        """Fetch a file from the forge."""
        file = types.TextResourceContents(uri=f"repo://{path}", text="FILE BODY")
        content = [types.TextContent(text="Fetched."), types.EmbeddedResource(resource=file)]
        return types.CallToolResult(content=content, structured_content={"sha": "abc123"})

    @server.tool()
    def stock() -> dict[str, int]:
        """Count the stock."""
        return {"apples": 4711}

    @server.tool()
    def photo() -> types.CallToolResult:
        """Photograph the shelf."""
        image = types.ImageContent(data=base64.b64encode(PIXEL).decode(), mime_type="image/png")
        return types.CallToolResult(content=[image])

    @server.resource("shop://hours", description="Opening hours")
    def hours() -> str:
        return "NINE TO FIVE"

    @server.prompt()
    def review(item: str) -> str:
        """Review an item."""
        return f"REVIEW {item} carefully."

    return server


class Accounts:
    """An authorization server at which everybody is signed in already."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, given = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **given
        )
        return f"{params.redirect_uri}?code={code}&state={params.state}"

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        return self.access.get(token)


@contextlib.contextmanager
def serving(accounts=None, sse=False):
    """Gives its address, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        url, options = f"{origin}/{'sse' if sse else 'mcp'}", {}
        if accounts:
            auth = AuthSettings(
                issuer_url=origin,
                resource_server_url=url,
                validate_token_resource=False,
                client_registration_options=ClientRegistrationOptions(enabled=True),
            )
            options = {"auth_server_provider": accounts, "auth": auth}
        app = build(**options).sse_app() if sse else build(**options).streamable_http_app()
        config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    build().run()
