"""What a stop leaves of subagents' work, outside the page."""

import re
import signal

from world import call

from outrider.testing import Calls, Say, Stall


def test_a_report_that_waits_behind_a_slower_call_survives_ctrl_c(world):
    world.configure("max_parallel = 2")
    tasks = Calls(*(call("task", prompt=name) for name in ("SLOW", "QUICK", "LAST")))
    world.serve({"SLOW": [Stall()], "QUICK": [Say("Found it.")], "LAST": [Stall()], "": [tasks]})
    process = world.start("run", "Work.")
    world.model.wait_for(4)  # the last has the quick one's slot
    process.send_signal(signal.SIGINT)
    process.communicate()
    world.serve([Say("Back.")])
    assert world.run("Carry on.", continue_last=True).answer == "Back."
    told = world.requests[0].text
    assert re.search(r"done; task_id \w+]\s+Found it.", told) and "aborted before" not in told
    assert len(re.findall(r"task_id \w+ continues", told)) == 2
