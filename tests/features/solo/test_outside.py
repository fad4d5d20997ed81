import json

import pytest
from peers import scripted_agent
from world import call, result

from outrider.testing import Say

FOUND = result(target_tests="all", test_command="python -m unittest", root_cause="Missing file.")


@pytest.mark.parametrize(("name", "tool"), [("opencode", "subagent_opencode"), ("other", "task")])
def test_general_hands_work_to_an_outside_agent_and_it_takes_a_round(world, name, tool):
    command = json.dumps(scripted_agent().command)
    world.configure(f"anchoring.enabled = false\n[agents.{name}]\ncommand = {command}")
    hand = call(tool, prompt="write new.txt; say the-answer", subagent_type=name)
    lead = [call("subagent_explore", prompt="LOOK"), hand, call("subagent_general", prompt="HAND")]
    world.serve({"LOOK": [FOUND, Say(".")], "HAND": [hand, Say("."), Say("Relayed.")], "": lead})
    done = world.run(mode="solo", check="test -f new.txt")
    first, *_, last = world.of("HAND")
    assert tool in first.tool_names and f"[{name} on " in last.text and last.extends(first)
    assert (done.status, done.files_changed) == ("verified", ["new.txt"])
    assert "took round 1" in world.requests[-1].text and tool not in world.requests[0].tool_names
    assert sum(agent.role == name for agent in done.agents) == 1  # the lead's own try was refused
