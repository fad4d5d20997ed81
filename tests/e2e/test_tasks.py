"""Delegation with `task`, through the real dsh."""

import re
import threading

from world import call

from outrider.testing import Bash, Calls, Read, Say, Stall, Write


def task_id(request):
    return re.findall(r"task_id (\w+)", request.text)[-1]


def of(world, marker):
    return [r for r in world.requests if any(marker in text for text in r.instructions())]


def test_a_child_gets_its_roles_prompt_model_sampling_and_tools(world):
    world.serve(
        {
            "ADVISE": [Say("Use a queue.")],
            "": [call("task", subagent_type="oracle", prompt="ADVISE me"), Say("Relayed.")],
        }
    )
    result = world.run()
    lead, child, after = world.requests
    assert (lead.model, child.model) == ("deepseek-flash", "deepseek-v4-pro")
    assert "Oracle" in child.system and "Sisyphus" not in child.system
    assert child.body["temperature"] == 0.1 and "temperature" not in after.body
    assert {"edit", "write", "task"}.isdisjoint(child.tool_names) and "bash" in child.tool_names
    assert after.text.count("Use a queue.") == 1 and after.extends(lead)
    assert [(a.role, a.model) for a in result.agents] == [
        ("sisyphus", "deepseek-official/deepseek-flash"),
        ("oracle", "deepseek-official/deepseek-v4-pro"),
    ]


def test_a_follow_up_answers_once_also_after_a_restart(world):
    def again(request):
        return call("task", task_id=task_id(request), prompt="And then?")

    world.serve(
        {
            "SEARCH": [Say("first-answer"), Say("second-answer"), Say("third-answer")],
            "": [call("explore", prompt="SEARCH"), again, Say("One."), again, Say("Two.")],
        }
    )
    first = world.run()
    world.restart()
    assert world.run("More.", resume=first.session_id).answer == "Two."
    final = world.requests[-1].text
    assert [final.count(f"{n}-answer") for n in ("first", "second", "third")] == [1, 1, 1]
    assert "first-answer" in of(world, "SEARCH")[-1].text and len(world.requests) == 8
    assert "Explore" in of(world, "SEARCH")[-1].system


def test_background_results_arrive_once_whenever_they_finish(world):
    during, after = threading.Event(), threading.Event()
    ended = threading.Semaphore(0)

    def watch(event):
        if event.kind == "ended":
            ended.release()

    def last_step(request):
        during.set()
        assert ended.acquire(timeout=60) and ended.acquire(timeout=60)
        return Say("Waiting.")

    def release(request):
        after.set()
        return Say("Still waiting.")

    starts = [call("task", prompt=f"JOB-{n}", run_in_background=True) for n in "abc"]
    world.serve(
        {
            "JOB-a": [Say("result-a")],
            "JOB-b": [Stall(until=during, then=Say("result-b"))],
            "JOB-c": [Stall(until=after, then=Say("result-c"))],
            "": [Calls(*starts), last_step, release],
        }
    )
    assert world.run(on_event=watch).status == "done"
    assert [world.requests[-1].text.count(f"result-{n}") for n in "abc"] == [1, 1, 1]


def test_a_silent_child_times_out_with_its_partial_text_and_frees_its_slot(world):
    world.configure("child_idle_timeout = 2\nmax_parallel = 1")
    both = Calls(call("task", prompt="STALLS"), call("task", prompt="WORKS"))
    world.serve({"STALLS": [Stall("one-token")], "WORKS": [Say("worked")], "": [both]})
    assert world.run().status == "done"
    seen = world.requests[-1].last
    assert "timed out" in seen and "Partial result: one-token" in seen and "worked" in seen
    assert of(world, "WORKS")[0].received - of(world, "STALLS")[0].received > 1


def test_a_searcher_is_read_only_by_the_sandbox_and_keeps_its_shell(world):
    world.write({"a.txt": "a\n"})
    world.commit()
    attempts = [
        Bash("printf hi > memo.txt"),
        Bash("python -c \"open('memo.txt', 'w').write('hi')\""),
        call("write", filePath="memo.txt", content="hi"),
        call("tool", name="write", arguments={"filePath": "memo.txt", "content": "hi"}),
        call("bash", command="touch memo.txt", sandbox_permissions="full-access"),
        call("task", prompt="Write memo.txt"),
        Bash("git log -1"),
    ]
    world.serve({"SEARCH": attempts, "": [call("task", subagent_type="explore", prompt="SEARCH")]})
    world.run(permission="full-access", ask=lambda question: "Allow")
    assert world.git("status", "--porcelain") == ""
    assert "Start" in of(world, "SEARCH")[-1].last


def test_a_planners_child_writes_only_plans(world):
    child = [Write("code.py", "x"), Bash("echo x > shell.py"), Write(".omo/plans/p.md", "# P")]
    world.serve({"WORK": child, "": [call("task", category="quick", prompt="WORK")]})
    world.run(role="prometheus")
    assert [path.name for path in world.project.rglob("*.*") if path.is_file()] == ["p.md"]


def test_a_child_is_not_finished_while_its_job_runs(world):
    job = call("bash", command="sleep 1; echo job-output", run_in_background=True)
    child = [job, Say("early"), Say("collected")]
    world.serve({"WORK": child, "": [call("task", prompt="WORK")]})
    world.run()
    assert "job-output" in of(world, "WORK")[-1].last and "collected" in world.requests[-1].last


def test_a_fork_has_seen_the_conversation(world):
    world.write({"a.txt": "remembered-fact\n"})
    world.serve([Read("a.txt"), Say("Read."), call("subagent_fork", prompt="Recall"), Say("fork")])
    world.run("Again.", resume=world.run().session_id)
    assert "remembered-fact" in world.requests[3].text and "Recall" in world.requests[3].last
    assert "fork" in world.requests[4].last
