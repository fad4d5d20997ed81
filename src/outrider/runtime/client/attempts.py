"""Turns the request for one turn into a request for several attempts."""

from msgspec.structs import replace

from outrider.base.errors import UsageError
from outrider.config.schema import Config
from outrider.core.models.default import require_usable
from outrider.core.results import Branch, RunRequest, Tries
from outrider.runtime.client.prepare import new_session_id

MOST = 8


def plan_attempts(request: RunRequest, config: Config, count: int) -> None:
    """They end in a new session. An earlier conversation is copied, and stays as it is."""
    if not 1 <= count <= MOST:
        raise UsageError(f"The number of attempts must be from 1 to {MOST}.")
    if config.no_check:
        raise UsageError("Attempts are chosen by the check, which no_check turns off. Drop that.")
    if config.permission == "read-only":
        raise UsageError("Read-only attempts leave nothing to choose from. Change --permission.")
    if request.settings.get("writable"):
        raise UsageError(
            "Attempts get copies of one folder, and would all write to the same added one. "
            "Leave out --add-dir."
        )
    for model in config.escalate:  # before the cheap model's work has been paid for
        require_usable(replace(config, model=model))
    if request.resume and not request.branch:
        request.branch, request.session_id = Branch(request.session_id), new_session_id()
    request.attempts = Tries(count, list(config.escalate))


def escalates_unasked(request: RunRequest, config: Config) -> bool:
    """The `escalate` setting is for new tasks that can be checked."""
    unfit = request.resume or request.task.startswith("/") or config.no_check
    unfit = unfit or request.settings.get("writable") or config.permission == "read-only"
    return bool(config.escalate) and not unfit
