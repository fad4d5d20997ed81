"""`/start-work --make-pr` and `--ship`: atlas is asked to deliver only work that is verified."""

from outrider.core.agent import Agent
from outrider.core.feature import Feature
from outrider.features.plans.order import SHIP
from outrider.features.plans.start_work import StartWork, Work

OPEN = (
    "The plan is finished and the check passes. Commit its changes, on a new branch if this is the "
    "default one, push that and open a pull request that says what was done and how it was checked."
)
MERGE = "Merge it once its checks pass, overriding no protection or review."


class Delivery(Feature):
    requires = (StartWork,)
    follows = ("features.check.feature",)  # which settles the status

    async def before_finish(self, agent: Agent) -> str | None:
        start = self.use(StartWork)
        work = start.work
        if not (agent.is_lead and work.delivery and (plan := start.plan()) and plan.finished):
            return None
        agent.save(Work(work.plan, work.started))
        if agent.turn.status != "verified":
            agent.warn(f"{work.delivery} was not carried out, as no check has verified the work.")
            return None
        ending = MERGE if work.delivery == SHIP else "Do not merge it."
        return f"{OPEN} {ending} Report its address, or the step that failed."
