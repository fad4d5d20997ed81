"""dsh's failure codes as messages that say what to do."""

from outrider.config.schema import Config
from outrider.core.messages import Failure
from outrider.core.models.default import KEY_VARIABLE
from outrider.core.models.route import DEEPSEEK, Route
from outrider.workspace.redact import redact


def explain(failure: Failure | None, route: Route, config: Config) -> str:
    if failure is None:
        return "dsh ended the turn without saying why."
    said = redact(failure.message)[:1000].rstrip(". \n")
    provider = config.providers.get(route.provider)
    if route.provider == DEEPSEEK:
        key, address = KEY_VARIABLE, "DEEPSEEK_BASE_URL, if you set it"
    else:
        key = (provider and provider.api_key_env) or (
            f"OUTRIDER_API_KEY (with --base-url) or providers.{route.provider}.api_key_env"
        )
        address = provider.base_url if provider else "the provider's address"
    advice = {
        "AUTH": f"The key was refused: check {key}",
        "INVALID_CREDENTIAL": f"Check {key}",
        "MISSING_CREDENTIAL": f"Set {key}",
        "TRANSPORT": f"The server could not be reached: check the network and {address}",
        "TIMEOUT": "The server stopped answering: try again with --continue"
        + (f", or raise providers.{route.provider}.idle_timeout" if provider else ""),
        "QUOTA": "Top up the account, or choose another model with --model",
        "ACCOUNT_QUOTA": "Top up the account, or choose another model with --model",
        "RATE_LIMIT": "Try again later with --continue, or give the role `fallbacks`",
        "SERVER": "Try again later with --continue, or give the role `fallbacks`",
        "CONTEXT_WINDOW_EXCEEDED": "Set the provider's `context_window` to its real size, or "
        "start a new session",
        "UNKNOWN_MODEL": "Check the model's name",
        "NO_ADAPTER": "Add the provider under [providers] in config.toml",
    }.get("AUTH" if failure.status in (401, 403) else failure.code)
    if failure.status == 404 or said.startswith("404"):  # only DeepSeek's adapter gives a status
        advice = f"Check the model's name and the address, which often ends in /v1: {address}"
    if failure.code in ("UNKNOWN", "HOST_STOPPED"):  # not the provider's doing
        return f"{said}."
    return f"{route.name} failed: {said}." + (f" {advice}." if advice else "")
