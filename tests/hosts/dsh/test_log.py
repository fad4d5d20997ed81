"""dsh's log of a session is on disk before each request."""

import pytest

from outrider import OutriderError
from outrider.core.store.store import Store
from outrider.testing import Bash, Say


def test_no_request_is_sent_or_charged_when_the_log_cannot_be_written(world):
    def spoil(request):
        (log,) = (world.home / "dsh" / "sessions").rglob("*.zstd")
        log.unlink()
        log.mkdir()
        return Bash("true")

    world.serve([spoil, Say("Unsaved.")])
    with pytest.raises(OutriderError, match="EISDIR"):
        world.run()
    with Store() as store:
        assert len(world.requests) == store.ledger.total(world.events[0].session_id).requests == 1
