"""Keeping secrets from the model, history, logs and reports, without harming ordinary text."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from outrider.workspace.sandbox.environment import is_secret
from outrider.workspace.sandbox.private import Stored, stored
from outrider.workspace.secrets.values import MIN_LENGTH, RANDOM, SURE, Secret, in_urls
from outrider.workspace.secrets.vault import Vault

_NO_KEY = re.compile(r"^[/~.]|://|\s")  # a path, an address or a phrase
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)


def redact(text: str) -> str:
    """`text` with a placeholder for each secret that this process knows of."""
    return vault().hide(text)


def vault() -> Vault:
    """The user's own keys, and those of every project that has been looked at."""
    return _with_own_keys(
        _vault(os.environ.get("OUTRIDER_HOME")), tuple(os.environ.items()), tuple(stored().values())
    )


@lru_cache
def _vault(home: str | None) -> Vault:
    """One for each home, as a program may serve several in turn."""
    return Vault()


@lru_cache(maxsize=1)
def _with_own_keys(
    known: Vault, env: tuple[tuple[str, str], ...], files: tuple[Stored, ...]
) -> Vault:
    for name, value, sure in _candidates(env, files):
        key = _SCHEME.sub("", value.strip())
        if len(key) >= MIN_LENGTH and not _NO_KEY.search(key) and (sure or RANDOM.search(key)):
            known.add([Secret(name, key)])
    for name, value in (*env, *(pair for file in files for pair in file.values)):
        known.add(in_urls(value, name) if "://" in value else ())
    return known


def _candidates(
    env: tuple[tuple[str, str], ...], files: tuple[Stored, ...]
) -> Iterator[tuple[str, str, bool]]:
    """Names and values, and whether the name alone shows that the value is a key."""
    providers = {name for file in files for name in file.variables}
    for name, value in (pair for file in files for pair in file.values):
        yield name, value, bool(SURE.search(name.replace("-", "_")))
    for name, value in env:
        if name in providers or (is_secret(name) and not name.startswith("DSH_")):
            yield name, value, name in providers or bool(SURE.search(name))
