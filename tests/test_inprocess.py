"""The in-process host is only of use while it behaves like the real dsh."""

import re

from world import call, task_id

from outrider.testing import Bash, Calls, HttpError, Read, Say


def conversation(world):
    """What the model is sent, and the events, in three turns that use what the host offers."""
    todo = call("todo_write", todos=[{"content": "Think", "status": "pending"}])
    question = call("ask_user_question", questions=[{"question": "Which?"}])
    lead = [
        Calls(
            Read("a.txt"), Read("absent.txt"), Bash("echo ran"), call("nothing"), text="Looking."
        ),
        call("read", filePath=7),
        call("explore", prompt="SEARCH"),
        question,
        todo,
        *[Say("Resting.")] * 3,
        lambda request: call("task", task_id=task_id(request), prompt="And then?"),
        call("subagent_fork", prompt="Recall"),
        Say("From the fork."),
        HttpError(400),
    ]
    world.events.clear()
    world.serve({"SEARCH": [Read("a.txt"), Say("Found."), Say("No more.")], "": lead})
    results = [world.run(ask=lambda _: "Blue")]
    world.restart()
    results += [world.run(task, resume=results[0].session_id) for task in ("More.", "Again.")]
    sent = [re.sub(r"\b[0-9a-f]{12}\b", "ID", "\n".join(r.prompt)) for r in world.requests]
    kinds = [(e.role, e.kind) for e in world.events if not e.kind.startswith("tool")]
    return sent, kinds, [(result.status, result.answer) for result in results]


def test_both_hosts_send_the_same_requests_and_give_the_same_events(world, request):
    world.write({"a.txt": "a\n"})
    sent, kinds, endings = conversation(world)
    assert [status for status, _ in endings] == ["stalled", "error", "done"]
    again = conversation(request.getfixturevalue("quick"))
    for real, ours in zip(sent, again[0], strict=True):
        assert ours == real
    assert again[1:] == (kinds, endings)
    assert not world.processes("--profile")
