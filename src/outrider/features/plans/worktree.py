"""`/start-work --worktree`. A session keeps its folder, so the work goes to a new one."""

import contextlib
import os
import shlex
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.base.paths import git_root, relative
from outrider.core.agent import Agent
from outrider.core.models.advice import sentence
from outrider.features.plans.order import Order
from outrider.features.tools.bash import report
from outrider.workspace.sandbox.policy import Policy, real

PATIENCE = 300  # seconds


async def prepare_worktree(lead: Agent, plan: Path, order: Order) -> str:
    """Make or reuse the worktree, put the plan in it, and say how to go on."""
    cwd, permission = lead.session.workspace.root, lead.session.permission
    if (root := git_root(cwd)) is None:
        raise UsageError("--worktree needs a git repository. Leave it out, or run `git init`.")
    if permission == "read-only":
        step = lead.session.advice.change("another --permission", "another `permission`")
        raise UsageError(f"A read-only session cannot make a worktree. {sentence(step)}")
    target = real(cwd / os.path.expanduser(order.worktree))  # noqa: PTH111 (never raises)
    name = relative(plan, cwd)
    folder, missing = target / cwd.relative_to(root), not target.exists()
    copy, steps = folder / name, []
    if not (target / ".git").is_file():
        if target.is_file() or any(target.glob("*")):
            raise UsageError(f"{target} already exists and is no worktree. Give a new path.")
        steps.append(["git", "worktree", "add", "--quiet", str(target)])
    if steps or not copy.exists():  # else it is the record of the work done there
        steps += [["mkdir", "-p", str(copy.parent)], ["cp", str(plan), str(copy)]]
    # In the sandbox, because a checkout runs the repository's hooks and filters.
    command = " && ".join(map(shlex.join, steps))
    policy = Policy(permission, root, (target,), network=lead.policy.network)
    env = lead.terminal.clean_environment()
    ran = await lead.session.workspace.run(command, policy, cwd, env, PATIENCE)
    if ran.exit_code != 0:
        if missing:
            with contextlib.suppress(OSError):
                target.rmdir()
        raise UsageError(f"The worktree was not made. {await report(ran, command)}")
    task = f"{f'/start-work {name} {order.delivery}'.strip()}\n{order.instructions}".strip()
    return (
        f"The worktree {target} is ready, with the plan but without uncommitted changes. No work "
        f"has begun. Start it there:\n{shlex.join(['outrider', 'run', '-C', str(folder), task])}"
    )
