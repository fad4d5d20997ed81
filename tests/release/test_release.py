"""What 0.1.0 stored, opened by the current code through the real dsh. `scenes.py` made it."""

import os
import stat
import tomllib

import pytest
from omp_driver import APIS, Omp, configure
from own_dsh import OwnDsh
from world import BUG, FIX, PAIR, SHOP, TEST, call

from outrider.testing import Bash, Calls, Edit, Read, Say, Write

PRICES = SHOP["prices.py"].encode()


def enter(world, old, scene):
    """Go to the scene's project, and give its session's id."""
    world.project = world.folder / "projects" / scene
    return old[scene]["shown"]["id"]


def resume(world, old, scene, script, task="Go on."):
    id = enter(world, old, scene)
    world.serve(script)
    result = world.run(task, resume=id)
    assert result.session_id == id
    return result


def within(now, before):
    """`now`, less the keys that were added since `before`."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: within(now[key], before[key]) for key in now if key in before}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(within, now, before))
    return now


def leaves(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_every_session_is_listed(world, old):
    newest_first = [scene["shown"] for scene in reversed(old.values())]
    keys = ("id", "cwd", "mode", "title", "status", "created", "updated", "usage")
    before = [{key: shown[key] for key in keys} for shown in newest_first]
    assert within(world.json("runs", "--all"), before) == before
    table = world.cli("runs", "--all").stdout
    assert all(shown["id"] in table for shown in before)


@pytest.mark.parametrize("scene", ["team", "solo", "delegation", "stopped"])
def test_a_session_is_shown_as_it_was(world, old, scene):
    before = old[scene]["shown"]
    assert within(world.json("runs", "show", before["id"]), before) == before
    shown = world.cli("runs", "show", before["id"]).stdout
    assert all(agent["role"] in shown for agent in before["tree"])


@pytest.mark.parametrize(
    ("scene", "lead", "remembered"),
    [
        ("team", "You are Sisyphus", "Divide by a hundred."),
        ("solo", "subagent_editor", "ROOT CAUSE: prices.py:2"),
        ("anchored", "You are Sisyphus", "Ran 2 tests"),
        ("stopped", "You are Sisyphus", "Refunds"),
        ("undone", "You are Sisyphus", "The user undid the last changes to: prices.py"),
        ("web", "You are Sisyphus", "Ran 2 tests"),
    ],
)
def test_a_session_resumes_with_its_conversation(world, old, scene, lead, remembered):
    result = resume(world, old, scene, [Say("Back.")])
    (request,) = world.requests
    for words in (f"Task of {scene}.", f"Answer of {scene}.", remembered):
        assert words in request.text
    assert lead in request.system + str(request.tool_names) and request.tool_names != PAIR
    assert request.system.startswith("You are a helpful") == (scene == "anchored")
    assert (result.answer, result.exit_code) == ("Back.", 0)
    before, now = old[scene]["shown"], world.json("runs", "show", result.session_id)
    assert now["mode"] == before["mode"]
    assert now["usage"]["requests"] == before["usage"]["requests"] + 1


def test_a_subagent_takes_a_follow_up(world, old):
    again = call("task", task_id=old["team"]["task_id"], prompt="And then?")
    resume(world, old, "team", {"JOB-oracle": [Say("Round down.")], "": [again]})
    (child,) = world.of("JOB-oracle")
    assert "Divide by a hundred." in child.text and "And then?" in child.last
    assert "Oracle" in child.system and "edit" not in child.tool_names
    assert "Round down." in world.requests[-1].last


def test_an_outside_agent_takes_a_follow_up_in_its_old_session(world, old):
    again = call("task", task_id=old["delegation"]["task_id"], prompt="spend 0.75; say Again")
    id = resume(world, old, "delegation", [again]).session_id
    assert "From outside" in world.requests[0].text
    shown = world.json("runs", "show", id)
    first, second = (agent["detail"] for agent in shown["tree"] if agent["role"] == "opencode")
    assert first["remote_session"] == second["remote_session"]
    # It reports a running total, of which 0.25 had been counted.
    assert shown["roles"]["opencode"]["cost_usd"] == 0.75


@pytest.mark.parametrize(
    ("scene", "script", "status", "words"),
    [
        ("team", [Bash("echo 'discounted = None' >> prices.py")], "check-failed", TEST),
        ("failing", [Say("Fixed.")], "check-failed", "1950 != 1500"),
        ("weakened", [Write("a.txt", "a")], "needs-review", "DiscountTest::test_quarter"),
        ("stopped", [Write("a.txt", "a")], "stalled", "Still open: Refunds"),
    ],
    ids=["check", "failure", "weakened-test", "to-do"],
)
def test_what_a_session_owed_is_still_owed(world, old, scene, script, status, words):
    result = resume(world, old, scene, script)
    assert result.status == status
    assert words in f"{result.reason} {result.warnings} {world.requests[-1].last}"


def test_a_plan_still_waits_for_approval_and_can_be_started(world, old):
    plan = ".omo/plans/fix-the-discount.md"
    ticks = [Edit(plan, f"[ ] {number}.", f"[x] {number}.") for number in (1, 2)]
    work = [Calls(Read("prices.py"), Read(plan)), Calls(Edit("prices.py", BUG, FIX), *ticks)]
    early = resume(world, old, "planned", [Write("early.txt", "x"), Say("No."), *work, Bash(TEST)])
    assert early.files_changed == []
    world.write({".omo/plans/newer.md": "- [ ] Another session's"})
    result = world.run("/start-work", resume=early.session_id)
    assert (result.status, result.files_changed) == ("verified", [plan, "prices.py"])


@pytest.mark.parametrize(
    ("scene", "restored"),
    [
        (
            "team",
            {
                "prices.py": PRICES,
                "logo.bin": b"\xff\x00old\r\n",
                "key.pem": b"private\n",
                ".env": b"RATE=old\n",
                "made.txt": None,
            },
        ),
        ("solo", {"prices.py": PRICES}),
        ("delegation", {"new.txt": None}),
        ("stopped", {"half.txt": None}),
        ("undone", {"prices.py": PRICES.replace(BUG.encode(), FIX.encode())}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_undo_restores_the_bytes(world, old, scene, restored):
    def files():
        return {path.name: path.read_bytes() for path in world.project.iterdir() if path.is_file()}

    id = enter(world, old, scene)
    expected = {name: data for name, data in (files() | restored).items() if data is not None}
    undone = world.json("redo" if scene == "undone" else "undo", id)
    assert files() == expected
    assert (undone["restored"], undone["redo"]) == (sorted(restored), scene == "undone")


def test_an_old_turn_can_be_undone_after_a_new_one(world, old):
    resume(world, old, "team", [Bash("ls")])
    world.restart()
    assert "prices.py" in world.json("undo")["restored"]
    assert (world.project / "prices.py").read_bytes() == PRICES
    assert stat.S_IMODE((world.project / "key.pem").stat().st_mode) == 0o600


def test_the_config_reads_whole_and_keeps_its_comments(world, old):
    path = world.home / "config.toml"
    text, settings = path.read_text(), world.json("config")
    for key, value in leaves(tomllib.loads(text)):
        key = key.replace("local/coder", '"local/coder"')
        assert settings[key]["source"] == str(path), key
        assert settings[key]["value"] == value or ".env." in key, key  # those are masked
    assert world.cli("config", "set", "max_parallel", "4").returncode == 0
    assert path.read_text() == text.replace("max_parallel = 3", "max_parallel = 4")


def test_a_dsh_profile_works_or_names_its_repair(world, old):
    def delegate():
        return OwnDsh(world).run("headless", "Delegate it.").stdout

    task = {"description": "Ask", "prompt": "say From outside"}
    world.serve(lambda r: Say(r.last) if r.messages[1:] else call("subagent_opencode", **task))
    said = delegate()
    assert "From outside" in said or "`outrider install dsh --profile headless`" in said
    assert ("From outside" in said) != ("--profile headless`" in world.cli("doctor").stdout)
    assert world.cli("install", "dsh", "--profile", "headless").returncode == 0
    assert "From outside" in delegate()


def test_doctor_accepts_the_web_profile_or_names_its_repair(world, old):
    def finding():
        found = (f for f in world.json("doctor") if f"{dsh.profile}:" in f["text"])
        return next(f"{f['level']} {f['text']}" for f in found)

    dsh = OwnDsh(world)
    said = finding()
    assert said.startswith("ok ") or "`outrider install dsh`" in said
    assert world.cli("install", "dsh").returncode == 0
    assert finding().startswith("ok ")
    assert "outrider-preset-solo" in dsh.run("web", "--dump-config").stdout


def test_the_omp_extension_works_or_names_its_repair(world, old, monkeypatch):
    def anchors():
        with Omp(world.project) as omp:
            omp.prompt("Hello.")
        return world.requests[-1].tool_names == PAIR, " ".join(omp.notices)

    for name in [name for name in os.environ if name.startswith(("PI_", "OMP_"))]:
        monkeypatch.delenv(name)
    model = world.serve([])
    world.setenv(HTTP_PROXY=model.url, HTTPS_PROXY=model.url)  # a stray request ends there
    configure(world.home.with_name(".omp") / "agent", model.url, APIS[0])
    # 0.1.0's copy was for omp 18. In 19 it fails before it reaches us, so doctor must speak.
    anchored, said = anchors()
    assert not anchored and said and "Hello." in world.requests[-1].last
    assert "`outrider install omp`" in world.cli("doctor").stdout
    assert world.cli("install", "omp").returncode == 0
    assert anchors() == (True, "")
