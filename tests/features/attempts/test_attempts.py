"""Several attempts at one task: what is chosen, what reaches the user's folder, what is left."""

import os
import re
import threading

import pytest
from world import BUG, FIX, SHOP, TEST, call

from outrider.base.errors import UsageError
from outrider.testing import Bash, Billed, Edit, Say, Stall, Write

GOOD = Edit("prices.py", BUG, FIX)
WRONG = Edit("prices.py", BUG, "percent // 50\n")
CHEAT = Edit("test_prices.py", "1500", "-3000")
PRO = "deepseek-official/deepseek-v4-pro"


def dealt(*hands):
    """A script that gives each new conversation the next of these lists of actions."""
    numbers = iter(range(len(hands)))

    def reply(request):
        if not (marks := re.findall(r"echo hand-(\d+)", str(request.conversation))):
            return Bash(f"echo hand-{next(numbers)}")
        hand = hands[int(marks[-1])]
        step = hand.pop(0) if hand else Say(f"Hand {marks[-1]} is done.")
        return step(request) if callable(step) else step

    return reply


def shop(world, *hands):
    world.write(SHOP)
    world.commit()
    world.serve(dealt(*hands))


def leftovers(world):
    """Copies, and snapshots of any folder but the user's."""
    stores = list((world.home / "snapshots").iterdir())
    return [*(world.folder / "tmp").glob("*/.outrider-attempt"), *stores[1:]]


def test_the_proven_attempt_is_applied_continued_undone_and_swapped(world):
    notes = Bash("cat notes.txt")
    good = [notes, GOOD, Say("Right."), Say("Still here.")]
    shop(world, [CHEAT], good, [WRONG], [])
    world.write({"notes.txt": "not committed\n"})
    result = world.json("run", "Fix it.", "--attempts", "4")
    assert (result["status"], result["answer"]) == ("verified", "Right.")
    assert result["files_changed"] == ["prices.py"] and FIX in world.read("prices.py")
    assert world.read("test_prices.py") == SHOP["test_prices.py"]
    rows = {row["status"]: row for row in result["attempts"]}
    assert rows.keys() == {"verified", "needs-review", "check-failed", "done"}
    assert [status for status, row in rows.items() if row["applied"]] == ["verified"]
    assert rows["verified"]["check"]["fixed"] == ["test_prices.py::DiscountTest::test_quarter"]
    assert result["usage"]["requests"] == len(world.requests)
    assert any("not committed" in request.last for request in world.requests)
    first = [r for r in world.requests if "hand-" not in r.text]
    assert len(first) == 4 and len({(r.system, r.text) for r in first}) == 1
    assert leftovers(world) == [] and world.survivors() == []

    going_on = world.json("run", "--continue", "And now?")
    assert (going_on["session_id"], going_on["answer"]) == (result["session_id"], "Still here.")
    assert f"directory {world.project} " in world.requests[-1].text
    assert "were applied to the user's folder" in world.requests[-1].last
    assert "weakened tests" in world.cli("attempts").stdout
    assert world.cli("runs", "show", result["session_id"][:6]).returncode == 0
    wrong = str(rows["check-failed"]["number"])
    assert (
        "+    return cents - cents * percent // 50" in world.cli("attempts", "diff", wrong).stdout
    )
    assert world.cli("undo").returncode == 0 and world.read("prices.py") == SHOP["prices.py"]
    assert not any(row["applied"] for row in world.json("attempts"))
    assert world.cli("attempts", "apply", wrong).returncode == 3
    assert "// 50" in world.read("prices.py")


def test_one_attempts_new_test_exposes_a_smaller_change(quick):
    narrow = Edit("prices.py", "cents * " + BUG, "(500 if percent else 0)\n")
    test = SHOP["test_prices.py"].replace("25), 1500", "50), 1000")
    shop(quick, [narrow], [GOOD, Write("test_half.py", test)])
    result = quick.run(attempts=2)
    assert [(a.status, a.fails_tests_of, a.applied) for a in result.attempts] == [
        ("verified", [2], False),
        ("verified", [], True),
    ]
    assert result.files_changed == ["prices.py", "test_half.py"]


def test_without_a_proven_attempt_nothing_is_applied(quick):
    shop(quick, [CHEAT], [WRONG])
    result = quick.run(attempts=2)
    assert result.exit_code == 3 and "Attempt 1 weakened" in result.reason
    assert quick.git("status", "--porcelain") == ""
    quick.run("Try again.", continue_last=True)
    assert all(s in quick.requests[-1].text for s in ("Do the task.", "none of its changes were"))


def test_permissions_and_folders_arrive_as_the_attempt_left_them(quick):
    moves = "rm -r d old f; echo 2 > d; mkdir f; echo 3 > f/x; echo more >> private"
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -qam Mine; pwd"
    line = Bash(f"{moves}; chmod +x runs; chmod -x ran; {commit}")
    shop(quick, [line, lambda request: Say(request.last.split()[-1])])
    quick.write(dict.fromkeys(["d/a", "old/deep/a", "f", "private", "runs", "ran"], "1\n"))
    for name, mode in {"private": 0o700, "runs": 0o640, "ran": 0o755}.items():
        (quick.project / name).chmod(mode)
    quick.git("add", "-A")
    result = quick.run(attempts=1, check="true")
    modes = [(quick.project / name).stat().st_mode & 0o777 for name in ("private", "runs", "ran")]
    assert (result.status, modes) == ("verified", [0o700, 0o750, 0o644])
    assert (quick.read("d"), quick.read("f/x")) == ("2\n", "3\n")
    assert not (quick.project / "old").exists() and result.answer == str(quick.project)
    assert "Commits stay behind" in result.warnings[0]
    assert result.warnings[0] in [event.text for event in quick.events]
    quick.run("/undo", continue_last=True)
    assert [quick.read(name) for name in ("d/a", "old/deep/a", "f")] == ["1\n"] * 3


def test_doing_nothing_does_not_win_under_a_check_that_passes(quick):
    shop(quick, [], [Bash("git mv prices.py money.py; ln -s money.py link; echo x > run.log")])
    quick.write({".gitignore": "*.log\n", "run.log": "mine\n"})
    result = quick.run(attempts=2, check="true")
    assert (result.status, result.files_changed) == ("verified", ["link", "money.py", "prices.py"])
    assert (quick.project / "link").is_symlink() and quick.read("run.log") == "mine\n"


@pytest.mark.parametrize("same_line", [False, True])
def test_what_the_user_writes_meanwhile_is_kept(quick, same_line):
    source = "# Prices\n\n\n" + SHOP["prices.py"]
    yours = source.replace("// 10", "// 11") if same_line else source.replace("Prices", "Mine")

    def meanwhile(request):
        quick.write({"prices.py": yours})
        return GOOD

    shop(quick, [meanwhile, Write("new.txt", "new\n")])
    quick.write({"prices.py": source})
    result = quick.run(attempts=1)
    assert result.status == ("error" if same_line else "verified")
    assert quick.read("prices.py") == (yours if same_line else yours.replace(BUG, FIX))
    assert (quick.project / "new.txt").exists() is not same_line


def test_an_attempt_reaches_neither_the_other_nor_the_users_folder(quick):
    def other(request):
        own = re.findall(r"/\S+/project", request.last)[-1]
        marks = (quick.folder / "tmp").glob("*/.outrider-attempt")
        (theirs,) = {mark.read_text() for mark in marks} - {own}
        first[:0] = [call("read", filePath=f"{theirs}/prices.py"), Write(f"{quick.project}/a", "a")]
        folders = f"{theirs} {quick.project}"
        return Bash(f"for f in {folders}; do cat $f/prices.py; echo x > $f/b && echo WRO''TE; done")

    first = [Bash("pwd"), other]
    shop(quick, first, [])
    result = quick.run(attempts=2)
    said = "".join(request.last for request in quick.requests)
    assert "def discounted" not in said and "WROTE" not in said and "outside your copy" in said
    assert result.attempts[0].files == ["a"] and quick.git("status", "--porcelain") == ""


def test_test_runs_that_hold_one_port_take_turns(quick):
    import socket

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shop(quick, *([GOOD, Bash(TEST)] for _ in range(3)))
    hold = f"import socket\nheld = socket.create_server(('127.0.0.1', {port}))\nsum(range(10**7))\n"
    quick.write({"test_prices.py": hold + SHOP["test_prices.py"]})
    result = quick.run(attempts=3)
    assert [a.status for a in result.attempts] == ["verified"] * 3
    assert not any("already in use" in request.text for request in quick.requests)


def test_they_share_one_budget(quick):
    shop(quick, [GOOD], [GOOD], [GOOD])
    result = quick.run(attempts=3, budget=1e-9)
    assert result.status == "limit" and len(quick.requests) == 1
    assert result.reason.count("is used up") == 1 and all(a.model for a in result.attempts)


def test_each_dollar_counts_once_towards_the_budget(quick):
    dear = Billed(Say("Noted."), input=10**6)
    shop(quick, [dear, GOOD, dear, dear, Say("Within.")])
    one = quick.run().usage.cost_usd
    assert quick.run(continue_last=True, attempts=1, budget=one / 2).status == "limit"
    assert quick.run(continue_last=True, attempts=1, budget=one * 3.5).status == "verified"
    quick.run(continue_last=True)
    assert quick.run(continue_last=True).answer == "Within."


def test_escalation_starts_from_clean_files_and_is_told_what_failed(quick):
    shop(quick, [WRONG, Write("junk.txt", "x")], [Bash("ls"), GOOD, Say("Fixed."), Say("More.")])
    result = quick.run(escalate=["v4-pro"])
    assert (result.status, result.files_changed) == ("verified", ["prices.py"])
    assert [a.status for a in result.attempts] == ["check-failed", "verified"]
    dear = [request for request in quick.requests if request.model == "deepseek-v4-pro"]
    assert "earlier attempt" in dear[0].text and "test_quarter" in dear[0].text
    assert "prices.py" in dear[2].last and "junk" not in dear[2].last
    assert quick.run("Go on.", continue_last=True).answer == "More."
    assert quick.requests[-1].model == "deepseek-v4-pro"


@pytest.mark.parametrize("failure", ["not ok 41 - total is wrong", "Error: total is wrong"])
def test_escalation_is_not_told_of_the_tests_that_passed(quick, failure):
    case = "# Subtest: group $n\\n    # Subtest: case $n\\n    ok 1 - case $n\\n    1..1\\nok $n\\n"
    script = f'for n in $(seq 40); do printf "{case}"; done; echo 1..41\n'
    quick.write({"tap.sh": f"{script}if [ -e junk.txt ]; then echo {failure}; exit 1; fi\n"})
    shop(quick, [Write("junk.txt", "x")], [GOOD])
    quick.run(escalate=["v4-pro"], check="sh tap.sh")
    told = next(request.text for request in quick.requests if request.model == "deepseek-v4-pro")
    assert "total is wrong" in told and "Subtest" not in told


@pytest.mark.parametrize(("hand", "status"), [([GOOD], "verified"), ([], "done")])
def test_the_dear_model_is_not_asked_unless_the_cheap_one_fails(quick, hand, status):
    shop(quick, [*hand])
    quick.configure(f'escalate = ["{PRO}"]')
    result = quick.run()
    assert (result.status, result.answer, len(result.attempts)) == (status, "Hand 0 is done.", 1)
    assert "deepseek-v4-pro" not in {request.model for request in quick.requests}


@pytest.mark.parametrize("signal", [2, 9])
def test_a_stop_or_a_kill_leaves_nothing(world, signal):
    waiting = threading.Event()

    def wait(request):
        waiting.set()
        return Stall()

    job = call("bash", command="tail -f /dev/null", run_in_background=True)
    shop(world, [GOOD], [GOOD, job, wait])
    process = world.start("run", "Fix it.", "--attempts", "2")
    assert waiting.wait(120)
    os.kill(process.pid, signal)
    assert process.wait() == (130 if signal == 2 else -9) and world.survivors() == []
    assert world.git("status", "--porcelain") == "" and leftovers(world) == []
    if signal == 9:
        world.serve([Say("Going on.")])
        assert world.json("run", "--continue")["answer"] == "Going on."
        assert all(s in world.requests[0].text for s in ("Fix it.", "none of its changes were"))


def test_the_copies_of_a_killed_sidecar_go_with_the_next_attempts(quick):
    nest = quick.folder / "tmp" / "outrider-dead"
    (nest / "project").mkdir(parents=True)
    (nest / ".outrider-attempt").write_text(str(nest / "project"))
    shop(quick, [])
    quick.run(attempts=1)
    assert not nest.exists()


@pytest.mark.parametrize(
    "options",
    [
        {"attempts": 0},
        {"attempts": 9},
        {"attempts": 2, "no_check": True},
        {"escalate": "pro"},
        {"escalate": ["openai/gpt-5"]},
        {"attempts": 2, "add_dirs": [".."]},
    ],
)
def test_wrong_usage_is_refused(quick, options, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(UsageError):
        quick.run(**options)
