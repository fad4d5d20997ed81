"""Keeping credentials out of the processes that agents start.

The sandbox covers the other way in: a confined process cannot read /proc/PID/environ of any
process outside it.
"""

import re
from collections.abc import Iterable, Mapping

_SECRET = re.compile(
    r"^DSH_|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY"
    r"|TOKEN(_|$)|(^|_)(KEYS?|PASS|PAT|AUTH|JWT|COOKIE)(_\d+)?$|_PWD$",
    re.IGNORECASE,
)
_GIT_SETTING = re.compile(r"GIT_CONFIG_KEY_\d+")  # git refuses to run if one of these is missing


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name)) and not _GIT_SETTING.fullmatch(name)


def without_secrets(env: Mapping[str, str], also: Iterable[str] = ()) -> dict[str, str]:
    """`env` less dsh's own variables, those named like credentials, and the names in `also`."""
    named = set(also)
    return {name: value for name, value in env.items() if not (name in named or is_secret(name))}
