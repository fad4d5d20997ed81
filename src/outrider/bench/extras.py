"""Libraries that only some installations have."""

from importlib.util import find_spec

from outrider.base.errors import UsageError


def require(extra: str, *modules: str) -> None:
    """Stop, before any work is done, unless the extra that brings `modules` is installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        extras = ",".join(dict.fromkeys(["bench", extra]))
        raise UsageError(
            f"This needs {' and '.join(missing)}, from the `{extra}` extra. In Outrider's source "
            f"folder, run `uv tool install --force '.[{extras}]'` or `pip install '.[{extras}]'`."
        )
