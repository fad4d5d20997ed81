"""What scripts rely on: events, errors as JSON, attachments, transcripts and branches."""

import json
import threading

from pictures import PNG

from outrider.testing import Bash, Calls, Say, Stall, Write


def test_events_arrive_as_they_happen_and_the_result_is_last(world):
    release = threading.Event()
    world.serve([Stall("Let me ", release, Write("a.txt", "一\u2028\n")), Say("Written.")])
    run = world.start("run", "Go.", "--events")
    early = [json.loads(run.stdout.readline()) for _ in range(2)]
    assert [(e["kind"], e["text"]) for e in early] == [("started", ""), ("text", "Let me ")]
    release.set()
    *middle, result = map(json.loads, run.stdout.read().splitlines())
    assert next(e for e in middle if e["kind"] == "diff")["data"]["path"] == "a.txt"
    assert (result["kind"], result["answer"], run.wait()) == ("result", "Written.", 0)


def test_progress_text_streams_to_a_pipe(world):
    world.serve([Stall("Half a sen")])
    assert world.start("run", "Go.").stderr.read(10) == "Half a sen"


def test_wrong_usage_is_json_too(world):
    for arguments, said in [
        (["run", "Go.", "--json", "--budget", "lots"], "--budget"),
        (["run", "Go.", "--events", "--image", "none.png"], "Cannot attach"),
        (["runs", "show", "nothing", "--json"], "There is no session"),
    ]:
        done = world.cli(*arguments)
        error = json.loads(done.stdout)
        assert (done.returncode, error["kind"], error["status"]) == (2, "error", "error")
        assert said in error["reason"] and said in done.stderr


def test_attachments_a_transcript_a_fork_and_the_list_of_sessions(world):
    world.write({"shot.png": PNG, "notes.md": "Use cents."})
    world.commit()
    model = world.serve(
        [Calls(Bash("echo '```'"), text="Looking."), Say("**Seen.**"), Say("Left.")]
    )
    flags = ["--image", "shot.png", "--file", "notes.md", "--append-system-prompt", "Be brief."]
    trunk = world.json("run", "Look here.", *flags)["session_id"]
    first = model.requests[0]
    assert "'image'" in str(first.body["messages"]) and "Use cents." in first.text
    branch = world.json("run", "Go left.", "--resume", trunk, "--fork")["session_id"]
    assert model.requests[-1].system.endswith("Be brief.")

    world.setenv(DEEPSEEK_API_KEY="")
    text = world.cli("runs", "show", branch, "--transcript").stdout
    parts = ["# Look here.", "## You", "## Outrider\n\nLooking.", "**bash**", "````\n```\n````"]
    places = [text.index(part) for part in [*parts, "**Seen.**", "Go left.", "Left."]]
    assert places == sorted(places)

    (below := world.project / "src").mkdir()
    (beside := world.folder / "project-2").mkdir()
    assert [s["id"] for s in world.json("runs", "-C", str(below))] == [branch, trunk]
    assert world.json("runs", "-C", str(beside)) == []
    assert str(world.project) in world.cli("runs", "--all", "-C", str(beside)).stdout
