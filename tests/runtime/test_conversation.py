"""Steering, branching, attachments and compaction, through the API and the real dsh."""

import threading

import pytest
from pictures import PNG

from outrider import UsageError
from outrider.testing import Bash, HttpError, Read, Say, Stall


def steering(world, release, *texts):
    """A listener that says `texts` while the model's first reply is held."""

    def on_event(event):
        world.events.append(event)
        if event.kind == "text" and not release.is_set():
            assert all(world.outrider.steer(text) for text in texts)
            release.set()

    return on_event


def test_steering_reaches_the_next_step_of_the_same_turn(world):
    first, second = threading.Event(), threading.Event()
    script = [Stall("Looking", first, Bash("true")), Say("In cents.")]
    script += [Stall("Finished", second), Say("And that too.")]
    model = world.serve(script)
    assert world.outrider.steer("Nobody is there.") is False
    result = world.run(on_event=steering(world, first, "Use cents.", "And round down."))
    assert result.answer == "In cents."
    assert model.requests[1].text.index("Use cents.") < model.requests[1].text.index("And round")
    told = [event.text for event in world.events if event.kind == "steered"]
    assert told == ["Use cents.", "And round down."]

    world.events.clear()  # a model that was about to finish goes on
    result = world.run(resume=result.session_id, on_event=steering(world, second, "One more."))
    assert result.answer == "And that too." and model.requests[-1].last.endswith("One more.")
    assert [event.kind for event in world.events].count("started") == 1
    assert "Nobody is there." not in model.requests[-1].text


def test_steering_that_a_failed_turn_never_read_stays_out_of_the_next(world):
    def refuse(_):
        assert world.outrider.steer("Delete it all.")
        return HttpError(401)

    model = world.serve([refuse, Say("Hello.")])
    failed = world.run()
    assert failed.status == "error"
    assert world.run("Hi.", resume=failed.session_id).answer == "Hello."
    assert "Delete it all." not in model.requests[-1].text


def test_a_fork_has_the_past_and_leaves_its_source_alone(world):
    model = world.serve([Say("One."), Say("Branch."), Say("Trunk."), Say("Twig.")])
    trunk = world.run("Remember the walrus.", role="oracle").session_id
    branch = world.run("Go left.", resume=trunk, fork=True)
    assert branch.session_id != trunk and model.requests[1].extends(model.requests[0])
    assert branch.agents[0].role == "oracle" and branch.usage.requests == 1
    world.restart()
    world.run("Go right.", resume=trunk)
    assert "walrus" in model.requests[2].text and "Go left." not in model.requests[2].text
    world.run("Further.", resume=branch.session_id)
    assert "Go left." in model.requests[3].text and "Go right." not in model.requests[3].text
    with pytest.raises(UsageError, match="--fork needs a session"):
        world.run(fork=True)


def test_files_pictures_folders_and_an_added_prompt(world):
    (extra := world.folder / "library").mkdir()
    world.write({"shot.png": PNG, "notes.txt": "\ufeffkey sk-scripted-0123456789\r\n```\r\n"})
    model = world.serve([Read("shot.png"), Bash(f"touch {extra}/made"), Say("Seen."), Say("Yes.")])
    world.write({".env": "DB_PASSWORD=walrus-1234567\n"})
    options = {"files": ["notes.txt", ".env"], "images": ["shot.png"], "add_dirs": ["../library"]}
    result = world.run("Look.", append_system_prompt="Answer in French.", **options)
    first, second, *_ = model.requests
    assert "Look.\n\n`notes.txt`:\n````\nkey [redacted" in first.text
    assert [str(r.body["messages"]).count("'type': 'image'") for r in (first, second)] == [1, 2]
    assert first.system.endswith("Answer in French.") and f"also in {extra}" in first.text
    assert (extra / "made").exists() and "walrus-1234567" not in first.text
    world.run("Still?", resume=result.session_id)
    assert model.requests[-1].extends(first)

    world.write({"data.bin": b"\0\1\2", "broken.png": PNG[:20]})
    for wrong, said in [
        ({"images": ["notes.txt"]}, "notes.txt is not a PNG"),
        ({"images": ["broken.png"]}, "The images were not sent"),
        ({"files": ["data.bin"]}, "neither text nor a picture"),
        ({"files": ["gone.txt"]}, "Cannot attach gone.txt: No such file"),
        ({"add_dirs": ["gone"]}, "is not a folder"),
        ({"images": [PNG], "model": "deepseek-official/deepseek-v4-pro"}, "cannot see images"),
    ]:
        with pytest.raises(UsageError, match=said):
            world.run(**wrong)
    assert len(model.requests) == 4


def test_compaction_is_announced_and_told_what_to_keep(world):
    world.write({"a.txt": "a long story\n" * 400})
    model = world.serve([Read("a.txt"), Say("Read."), Say("Again.")], side=Say("Summary."))
    session = world.run().session_id
    world.run("More.", resume=session)
    assert world.run("/compact the walrus", resume=session).answer == "Compacted."
    assert model.requests[-1].side and model.requests[-1].text.endswith("in full: the walrus")
    assert any(e.kind == "notice" and e.text.startswith("Compacting") for e in world.events)


def test_pruning_is_announced(world):
    world.write(
        {f"{n}.txt": f"part {n} of the long story, told at length\n" * 400 for n in range(8)}
    )
    model = world.another_model([*(Read(f"{n}.txt") for n in range(8)), Say("Read.")])
    world.configure(
        f'[providers.small]\nbase_url = "{model.url}/v1"\nmodels = ["m"]\ncontext_window = 40000'
    )
    assert world.run(model="small/m").answer == "Read."
    told = [e.text for e in world.events if e.kind == "notice" and "shortened" in e.text]
    whole = [request.text.count("part 0 of") for request in model.steps[1:]]
    assert told and whole[-1] < whole[0]
