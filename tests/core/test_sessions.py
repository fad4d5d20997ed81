"""Opening and closing sessions, in orders that a real dsh cannot be made to produce on demand."""

from unittest.mock import AsyncMock

import pytest

from outrider.base.errors import OutriderError
from outrider.core.agent import Turn
from outrider.core.host import Host
from outrider.core.messages import AgentInfo
from outrider.core.session import Services
from outrider.core.sessions import MAX_IDLE, Sessions
from outrider.core.store.store import Store
from outrider.features.limits.stop import Stopped
from outrider.features.plans.plan_mode import Planning
from outrider.workspace.workspace import Workspace


@pytest.fixture
def sessions(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    with Store() as store:
        yield Sessions(Services(AsyncMock(Host), store))


async def test_a_session_that_wakes_while_others_are_retired_stays_open(sessions, tmp_path):
    opened = [
        await sessions.session(str(n), Workspace(tmp_path), "solo") for n in range(MAX_IDLE + 3)
    ]

    async def meanwhile(id):
        opened[1].lead.turn = Turn("Hello.")

    sessions.services.host.close_session.side_effect = meanwhile
    await sessions.retire_idle()
    assert list(sessions.open.values()) == [opened[1], *opened[3:]]


async def test_one_failure_at_exit_does_not_keep_the_rest_from_closing(sessions, tmp_path):
    opened = [await sessions.session(id, Workspace(tmp_path), "solo") for id in "ab"]
    scratches = [session.workspace.scratch for session in opened]
    for session in opened:
        session.features[-1].close = AsyncMock(side_effect=OutriderError("The disk is full."))
    sessions.services.closers.append(last := AsyncMock())
    with pytest.raises(OutriderError, match="The disk is full"):
        await sessions.close()
    assert not any(folder.exists() for folder in scratches) and last.await_count == 1


async def test_a_branch_takes_over_only_the_states_that_say_so(sessions, tmp_path):
    source = await sessions.agent(AgentInfo("a", str(tmp_path), mode="opencode-omo"))
    source.save(Planning(on=True))
    source.save(Stopped(stopped=True))
    branch = await sessions.agent(AgentInfo("b", str(tmp_path), source="a", mode="opencode-omo"))
    assert branch.state(Planning).on and not branch.state(Stopped).stopped


async def test_a_session_in_a_copy_has_the_projects_settings_and_writes_only_there(
    sessions, tmp_path
):
    project, copy = tmp_path / "project", tmp_path / "copy"
    (project / ".outrider").mkdir(parents=True)
    (project / ".outrider/config.toml").write_text('comments = "off"')
    copy.mkdir()
    session = await sessions.session("a", Workspace(copy, project), "opencode-omo")
    session.refresh()
    ran = await session.lead.terminal.run(f"touch here {project}/there", 60)
    await session.close()
    assert ran.exit_code and (copy / "here").exists() and not (project / "there").exists()
    assert session.config.comments == "off"
