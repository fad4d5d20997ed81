"""Git's hooks, when a command installs them or Outrider is killed while one does."""

import os

import pytest
from confinement import each_sandbox, use

from outrider.testing import Bash, Say
from outrider.workspace.controls import heir


def controls(world):
    files = (world.project / ".git/config", *world.project.glob(".envrc"))
    return {path: path.read_bytes() for path in (*files, *world.project.glob(".git/hooks/*"))}


@each_sandbox
def test_a_kill_leaves_nothing_planted_for_the_users_next_commit(world, backend):
    use(backend, world.setenv)
    world.write({".envrc": "mine"})
    world.commit()
    original = controls(world)
    os.mkfifo(planted := world.project / "planted")
    plant = "echo x > .git/hooks/pre-commit; git config core.fsmonitor x; echo x > .envrc"
    world.serve({"FIRST": [Bash(f"{plant}; echo > planted; sleep 600")], "": [Say("Hello.")]})
    world.start("run", "FIRST")
    planted.read_text()
    world.crash(world.processes(), spared=world.processes(heir._WAIT))
    assert world.survivors() == [] and controls(world) == original
    assert "Put back" in (warning := world.run().warnings[0]) and ".envrc" in warning
    assert not list(world.home.glob("snapshots/*/watches/*.word"))


@each_sandbox
@pytest.mark.parametrize(
    "installer", ["git config core.hooksPath .hooks", "touch .git/hooks/a || :"]
)
def test_an_install_that_sets_up_hooks_succeeds_and_both_are_told(quick, backend, installer):
    use(backend, quick.setenv)
    quick.write({"a": "a"})
    quick.commit()
    original = controls(quick)
    quick.serve([Bash(f"({installer}) && echo 1 > installed"), Bash("true"), Say("Done.")])
    result = quick.run(no_check=True)
    assert quick.read("installed") == "1\n" and controls(quick) == original
    assert ["hooks were not installed" in r.last for r in quick.requests[1:]] == [True, False]
    assert any("run their installer yourself" in warning for warning in result.warnings)
