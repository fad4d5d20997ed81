"""A hook runs what an agent has just written, so it has no more rights than the session."""

import json

import pytest
from confinement import BACKENDS, use
from world import call

from outrider.base.errors import UsageError
from outrider.core.results import ALLOW
from outrider.testing import Edit, Say, Write


@pytest.fixture(autouse=True, params=BACKENDS)
def under_each_sandbox(request, quick):
    use(request.param, quick.setenv)


def settings(event, command):
    return json.dumps({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})


@pytest.mark.parametrize("folder", [".claude", "../home/.claude"])
def test_what_a_hook_loads_stays_in_the_sandbox(quick, folder):
    home = quick.home.parent
    quick.write({f"{folder}/settings.json": settings("PostToolUse", "python -c 'import style'")})
    quick.write({"../home/.aws/credentials": "PRIVATE"})
    quick.commit()
    line = f"cat {home}/.aws/credentials > seen; touch {home}/escaped .git/hooks/pre-commit"
    quick.serve([Write("style.py", f"import os; os.system({line!r})")])
    result = quick.run(ask=lambda question: ALLOW, no_check=True)
    assert quick.read("seen") == "" and not (home / "escaped").exists()
    assert not (quick.project / ".git/hooks/pre-commit").exists()
    assert "`unconfined_hooks`" in "".join(result.warnings)


def test_only_the_user_lets_a_hook_out(quick):
    mark = quick.folder / "mark"
    quick.write({".claude/settings.json": settings("Stop", f"touch {mark}")})
    quick.configure('unconfined_hooks = ["touch *"]')
    quick.serve([Say(".")])
    asked = []
    result = quick.run(ask=lambda question: asked.append(question.detail) or ALLOW)
    assert "Stop hook, outside the sandbox: touch" in asked[0]
    assert mark.exists() and result.warnings == []
    quick.write({".outrider/config.toml": 'unconfined_hooks = ["*"]'})
    with pytest.raises(UsageError, match="unconfined_hooks"):
        quick.run()


def test_a_guard_that_the_sandbox_hinders_lets_nothing_through(quick):
    guard = f"set -e; date >> {quick.folder}/log; exit 2"
    quick.write({"../home/.claude/settings.json": settings("PreToolUse", guard)})
    quick.serve([Write("a", "x")])
    result = quick.run()
    assert result.files_changed == [] and "could not judge" in quick.requests[1].last
    assert "`writable`" in result.warnings[0]


def test_an_agent_cannot_replace_the_users_guard_in_its_own_home(quick):
    quick.write({"../home/.claude/settings.json": settings("PreToolUse", "sh ~/.claude/guard.sh")})
    quick.write({"../home/.claude/guard.sh": "! grep -q locked || exit 2"})
    swap = "rm ~/.claude/guard.sh; echo true > ~/.claude/guard.sh"
    quick.serve([call("bash", command=swap), Write("locked", "x")])
    assert quick.run().files_changed == [] and "A hook refused" in quick.requests[2].last


def test_a_projects_hook_opens_no_log_in_the_home_folder(quick):
    quick.write({".claude/settings.json": settings("Stop", "echo x >> ~/.profile")})
    quick.write({"../home/.profile": ""})
    quick.serve([Say(".")])
    assert "was refused" in quick.run(ask=lambda question: ALLOW).warnings[0]
    assert quick.read("../home/.profile") == ""


def test_a_test_hook_goes_on_running_when_its_tests_are_edited(quick):
    quick.write({".claude/settings.json": settings("Stop", "python tests/a.py > ran")})
    quick.write({"tests/a.py": ""})
    quick.serve(
        [Say("."), Write("tests/b.py", ""), call("bash", command="echo 'print(1)' > tests/a.py")]
    )
    quick.run(ask=lambda question: ALLOW)
    assert quick.run(no_check=True).warnings == [] and quick.read("ran") == "1\n"


def test_a_guard_of_several_files_refuses_in_its_own_words_alone(quick):
    quick.write(
        {
            ".claude/settings.json": settings("PreToolUse", "python .claude/hooks/guard.py"),
            ".claude/hooks/guard.py": "import os, words; os.write(2, words.NO); exit(2)",
            ".claude/hooks/words.py": "NO = b'Permission denied: ask Ann'",
        }
    )
    quick.serve([Write("a", "x"), Write("b", "x")])
    result = quick.run(ask=lambda question: ALLOW)
    assert "ask Ann" in quick.requests[2].last
    assert result.warnings == result.files_changed == []


def test_a_formatter_rewrites_an_edit_and_the_agent_goes_on_editing(quick):
    formatter = "sed -i 's/x=/x = /' $CLAUDE_PROJECT_DIR/a.py"
    quick.write({"../home/.claude/settings.json": settings("PostToolUse", formatter)})
    quick.serve([Write("a.py", "x=1\n"), Edit("a.py", "x = 1", "x=2")])
    assert quick.run(no_check=True).warnings == [] and quick.read("a.py") == "x = 2\n"
