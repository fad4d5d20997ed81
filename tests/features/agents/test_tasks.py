"""Delegation with `task`."""

import threading

import pytest
from world import call, task_id

from outrider.testing import Bash, Calls, Edit, HttpError, Read, Say, Stall, Write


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
    assert "first-answer" in world.of("SEARCH")[-1].text and len(world.requests) == 8
    assert "Explore" in world.of("SEARCH")[-1].system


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
    assert world.of("WORKS")[0].received - world.of("STALLS")[0].received > 1


def test_a_searcher_is_read_only_by_the_sandbox_and_keeps_its_shell(quick):
    quick.write({"a.txt": "a\n"})
    quick.commit()
    attempts = [
        Bash("printf hi > memo.txt"),
        Bash("python -c \"open('memo.txt', 'w').write('hi')\""),
        call("write", filePath="memo.txt", content="hi"),
        call("tool", name="write", arguments={"filePath": "memo.txt", "content": "hi"}),
        call("bash", command="touch memo.txt", sandbox_permissions="full-access"),
        call("task", prompt="Write memo.txt"),
        Bash("git log -1"),
    ]
    quick.serve({"SEARCH": attempts, "": [call("task", subagent_type="explore", prompt="SEARCH")]})
    quick.run(permission="full-access", ask=lambda question: "Allow")
    assert quick.git("status", "--porcelain") == ""
    assert "Start" in quick.of("SEARCH")[-1].last


def test_a_planners_child_writes_only_plans(quick):
    child = [Write("code.py", "x"), Bash("echo x > shell.py"), Write(".omo/plans/p.md", "# P")]
    quick.serve({"WORK": child, "": [call("task", category="quick", prompt="WORK")]})
    quick.run(role="prometheus")
    assert [path.name for path in quick.project.rglob("*.*") if path.is_file()] == ["p.md"]


def test_a_child_is_not_finished_while_its_job_runs(quick):
    def early(request):
        (quick.folder / "go").touch()
        return Say("early")

    command = "until [ -e ../go ]; do sleep 0.02; done; sleep 0.3; echo job-output"
    child = [call("bash", command=command, run_in_background=True), early, Say("collected")]
    quick.serve({"WORK": child, "": [call("task", prompt="WORK")]})
    quick.run()
    assert "job-output" in quick.of("WORK")[-1].last and "collected" in quick.requests[-1].last


def test_a_fork_has_seen_the_conversation(world):
    world.write({"a.txt": "remembered-fact\n"})
    world.serve([Read("a.txt"), Say("Read."), call("subagent_fork", prompt="Recall"), Say("fork")])
    world.run("Again.", resume=world.run().session_id)
    assert "remembered-fact" in world.requests[3].text and "Recall" in world.requests[3].last
    assert "fork" in world.requests[4].last


def test_parallel_workers_keep_each_others_edits(quick):
    quick.write({"a.txt": "one\ntwo\n"})
    all_have_read, edited = threading.Barrier(3), threading.Semaphore(0)

    def edit(old, new):
        def begin(request):
            all_have_read.wait(timeout=60)
            return Edit("a.txt", old, new)

        def end(request):
            if "Edited" not in request.last:  # the other worker got there first
                return Calls(Read("a.txt"), Edit("a.txt", old, new))
            edited.release()
            return Say("Edited.")

        return [Read("a.txt"), begin, end, end]

    def overwrite(request):
        all_have_read.wait(timeout=60)
        assert edited.acquire(timeout=60) and edited.acquire(timeout=60)
        return Write("a.txt", "one\ntwo\nthree\n")

    scripts = {"W-1": edit("one", "1"), "W-2": edit("two", "2"), "W-3": [Read("a.txt"), overwrite]}
    quick.serve(scripts | {"": [Calls(*(call("task", prompt=name) for name in scripts))]})
    quick.run()
    assert quick.read("a.txt") == "1\n2\n" and "changed since" in quick.of("W-3")[-1].last


def test_depth_is_limited_and_one_slot_does_not_deadlock(quick):
    quick.configure("max_parallel = 1")

    def delegate(prompt):
        return [call("task", subagent_type="hephaestus", prompt=prompt)]

    quick.serve(
        {"LEVEL-2": delegate("LEVEL-3"), "LEVEL-1": delegate("LEVEL-2"), "": delegate("LEVEL-1")}
    )
    assert len(quick.run().agents) == 3
    assert "task is not available" in quick.of("LEVEL-2")[-1].last


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        (call("task", category="quik", prompt="x"), "quick, "),
        (call("task", subagent_type="prometheus", prompt="x"), "explore, "),
        (call("task", task_id="123", prompt="x"), "no task '123'"),
        (call("task", load_skills=["absent"], prompt="x"), "no skill 'absent'"),
        (call("subagent_fork", prompt=" "), "prompt is empty"),
    ],
)
def test_a_mistaken_call_gets_a_hint_and_starts_nobody(quick, mistake, hint):
    quick.serve([mistake])
    quick.run()
    _, corrected = quick.requests
    assert hint in corrected.last


def test_a_child_takes_skills_and_the_users_own_category(quick):
    quick.configure(
        '[categories.sql]\ndescription = "Queries"\nprompt_append = "Mind the indexes."'
    )
    quick.write({".claude/skills/tuning/SKILL.md": "---\ndescription: Tune\n---\nUse EXPLAIN."})
    work = call(
        "task",
        subagent_type="Sisyphus Junior",
        category="sql",
        load_skills=["tuning"],
        prompt="WORK",
    )
    quick.serve({"WORK": [], "": [work]})
    quick.run()
    first, child, _ = quick.requests
    assert "category sql: Queries" in first.text
    assert child.system.endswith("Mind the indexes.") and "Use EXPLAIN." in child.text


def test_background_work_that_ends_with_a_failed_turn_is_told_after_a_restart(quick):
    fast_may_end, ended = threading.Event(), threading.Event()

    def fail(request):
        fast_may_end.set()
        quick.model.wait_for(lambda request: quick.of("SLOW"))
        assert ended.wait(timeout=60)
        return HttpError(400)

    starts = [call("task", prompt=name, run_in_background=True) for name in ("FAST", "SLOW")]
    fast = [Stall(until=fast_may_end, then=Say("fast-result"))]
    quick.serve({"FAST": fast, "SLOW": [Stall()], "": [Calls(*starts), fail]})
    first = quick.run(on_event=lambda event: event.kind == "ended" and ended.set())
    quick.restart()
    quick.run(resume=first.session_id)
    told = quick.requests[-1].text
    assert first.status == "error" and told.count("will send no result") == 1
    assert told.count("fast-result") == 1
