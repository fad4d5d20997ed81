"""An attempt's conversation goes on in the user's folder, and is told what became of its work."""

from msgspec.structs import replace

from outrider.core.agent import Sent
from outrider.core.results import Branch
from outrider.core.rewinding import Untold
from outrider.core.session import Session
from outrider.core.sessions import Carried, Sessions
from outrider.features.check.records import Standing, load, save
from outrider.features.costs.budget import Raised

APPLIED = (
    "Your last turn ran in a copy of the project. Its changes to files were applied to the user's "
    "folder, where you are now. Commits and installed packages were not."
)
DISCARDED = (
    "Your last turn ran in a copy of the project, and none of its changes were applied: the files "
    "are as they were before it."
)


def inherit(sessions: Sessions, owner: Session, attempt: str) -> None:
    """The states of the attempt's features, but not those about the owner's folder and money."""
    history, id = owner.store.history, owner.id
    outside = load(history, attempt, Standing).outside
    own = [load(history, id, Carried), load(history, id, Raised)]
    standing = replace(load(history, id, Standing), outside=outside)
    history.save(id, Sent.key, b"")  # or it would pass for a branch that has inherited
    sessions.inherit(id, attempt, owner.mode.name)
    for state in (*own, standing, Untold(DISCARDED)):
        save(history, id, state)


def salvage(session: Session, attempt: str) -> Branch:
    """After a crash, the session goes on in the log of an attempt whose copy is gone."""
    session.lead.save(Sent("unknown"))
    session.lead.save(Untold(DISCARDED))
    return Branch(attempt, cwd=str(session.workspace.root))
