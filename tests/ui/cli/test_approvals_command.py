import pexpect
from world import COMMAND, call

from outrider.config import grants


def test_lasting_approvals_are_listed_and_forgotten(world):
    grants.grant(world.project, ["run npm publish", "run a\x1b[2J", "read b"])
    grants.grant(world.folder, ["run elsewhere"])
    assert world.cli("approvals").stdout == "1  run npm publish\n2  run a\\x1b[2J\n3  read b\n"
    assert world.cli("approvals", "--forget", "4").returncode == 2
    assert world.json("approvals", "--forget", "2") == ["run npm publish", "read b"]
    assert world.json("approvals", "--forget", "all") == []
    assert grants.granted(world.folder) == ["run elsewhere"]


def test_words_and_a_lasting_answer_at_a_terminal(world):
    world.configure("commands.ask = ['tee']")
    asking = call("bash", command="# note\necho a | tee -a log", justification="Safe\nreally")
    world.serve([asking] * 4)
    arguments = [*COMMAND[1:], "run", "Go."]
    with pexpect.spawn(COMMAND[0], arguments, cwd=world.project, encoding="utf-8") as terminal:
        for answer in ("use another file", "yes go ahead", "3"):
            terminal.expect_exact("[y/N]", timeout=90)
            assert "│ # note" in terminal.before and "│ echo a | tee -a log" in terminal.before
            assert "says: Safe really" in terminal.before
            terminal.sendline(answer)
        terminal.expect(pexpect.EOF, timeout=90)
    assert world.read("log") == "a\n" * 3 and "use another file" in world.requests[1].last
    assert grants.granted(world.project) == ["run tee -a log"]
