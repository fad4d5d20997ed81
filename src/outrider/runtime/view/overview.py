"""All that the chat's live area and status line show."""

from msgspec import Struct

from outrider.base.rights import Permission
from outrider.core.models.providers import model_of
from outrider.core.session import Session
from outrider.core.sessions import Sessions
from outrider.features.context.fill import ContextFill
from outrider.runtime.view.activity import Activity
from outrider.runtime.view.status import Status, Statuses
from outrider.runtime.view.team import TeamView, team


class Overview(Struct):
    mode: str
    role: str
    model: str
    effort: str | None
    permission: Permission
    context: int  # tokens
    window: int
    jobs: int
    team: TeamView
    status: Status


class Overviews:
    def __init__(self, sessions: Sessions) -> None:
        self._activity, self._statuses = Activity(sessions), Statuses()

    async def of(self, session: Session) -> Overview:
        lead = session.lead
        working = lead.running and lead.route.model
        route = lead.route if working else (await session.routing.chain(lead)).routes[0]
        return Overview(
            mode=session.mode.name,
            role=lead.role.name,
            model=route.name,
            effort=route.effort,
            permission=session.permission,
            context=await session.feature(ContextFill).tokens(),
            window=model_of(session.config, route.name).window,
            jobs=len(lead.terminal.jobs.running()),
            status=await self._statuses.of(session),
            team=team(session, self._activity.live[session.id]),
        )
