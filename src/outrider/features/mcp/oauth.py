"""Signing in to a remote server. The SDK does the protocol; no agent can read the tokens."""

from mcp.client.oauth import FileOAuthStore, OAuthApp, UserAuth, authorize_in_browser

from outrider.base.paths import home
from outrider.config.setup.trust import private_folder


def signed_in(url: str, *, interactive: bool = False) -> UserAuth:
    """Uses and renews the saved tokens. With `interactive` it opens a browser for new ones."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    private_folder().mkdir(mode=0o700, exist_ok=True)
    app = OAuthApp(
        "Outrider",
        store=FileOAuthStore(private_folder() / "mcp", encryption_key=None),
        authorization_handler=authorize_in_browser if interactive else None,
    )
    return app.auth(url, user_id="local")
