"""`/start-work --worktree`. A session keeps its folder, so the work goes to a new one."""

import shlex
from pathlib import Path

from outrider.base.paths import relative
from outrider.core.agent import Agent
from outrider.core.models.advice import sentence
from outrider.features.plans.order import Order
from outrider.workspace.copies.worktree import make, place, require_writing
from outrider.workspace.editing.change import Change


async def prepare_worktree(lead: Agent, plan: Path, order: Order) -> str:
    """Make or reuse the worktree, put the plan in it, and say how to go on."""
    session, workspace = lead.session, lead.session.workspace
    step = session.advice.change("another --permission", "another `permission`")
    require_writing(session.permission, sentence(step))
    target, name = place(workspace.root, order.worktree or ""), relative(plan, workspace.root)
    reused, policy = (target / ".git").is_file(), workspace.policy(session.permission)
    folder = await make(workspace, target, policy, lead.terminal.clean_environment())
    copy = folder / name
    if not (reused and copy.exists()):  # else it is the record of the work done there
        change = Change(copy, copy.read_bytes() if copy.is_file() else None, plan.read_bytes())
        await workspace.commit([change], lambda path: path.is_relative_to(target))
    task = f"{f'/start-work {name} {order.delivery}'.strip()}\n{order.instructions}".strip()
    return (
        f"The worktree {target} is ready, with the plan but without uncommitted changes. No work "
        f"has begun. Start it there:\n{shlex.join(['outrider', 'run', '-C', str(folder), task])}"
    )
