"""Roles are reread often enough for a saved change to apply at once, and no more often."""

from outrider.core import session
from outrider.testing import Bash, Say


def test_roles_are_read_once_for_a_turn_and_once_for_each_step(quick, monkeypatch):
    reads, load_roles = [], session.load_roles
    monkeypatch.setattr(session, "load_roles", lambda *a: reads.append(a) or load_roles(*a))

    def save(request):
        (quick.home / "roles").mkdir()
        (quick.home / "roles" / "sisyphus.md").write_text("You are a walrus.")
        return Bash("true")

    quick.serve([Say("One."), save, Say("Two.")])
    first = quick.run()
    reads.clear()
    quick.run(resume=first.session_id)
    assert ["walrus" in request.system for request in quick.requests] == [False, False, True]
    assert len(reads) == 3
