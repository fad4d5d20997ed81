"""dsh's plugins for subagents and for reading logs are loaded on first use."""

import shutil

from world import call

from outrider.testing import Bash, Say


def test_loading_them_in_the_middle_of_a_turn_adds_nothing_to_the_conversation(world):
    lead = [Bash("true"), call("task", prompt="CHILD"), Bash("true"), Say("Over.")]
    world.serve({"CHILD": [Say("Found.")], "": lead})
    assert world.run().answer == "Over."
    first, *_, last = world.of("Do the task.")
    said = ["".join(request.instructions()) for request in (first, last)]
    assert "Found." in last.text and said[0] == said[1]
    assert not any("working directory:" in request.text for request in world.requests)


def test_without_them_a_project_that_is_removed_still_ends_the_turn(world):
    def remove(request):
        shutil.rmtree(world.project)
        return Bash("true")

    world.serve([Bash("true"), remove, Say("Over.")])
    result = world.run()
    assert result.status == "error" and f"{world.project} is gone" in result.reason
    assert len(world.requests) == 2
