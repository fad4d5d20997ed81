"""`--worktree`: a session on a branch of its own, whose tests run on that branch's code."""

import subprocess
import sys

import pytest
from world import BUG, FIX, SHOP, TEST, call

from outrider.base.errors import UsageError
from outrider.testing import Bash


def test_work_in_a_worktree_is_tested_on_its_own_code(world):
    tests = SHOP["test_prices.py"]
    world.write({"src/prices.py": SHOP["prices.py"], "test_prices.py": tests})
    world.write({".gitignore": ".venv/\n"})
    world.commit()
    venv = world.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{world.project}/src\n")
    world.setenv(PATH=f"{venv}/bin:/usr/bin:/bin", VIRTUAL_ENV=str(venv))
    commit = Bash("git -c user.name=a -c user.email=a@example.invalid commit -am Fixed")
    world.serve([call("edit", filePath="src/prices.py", oldString=BUG, newString=FIX), commit])
    result = world.json("run", "Fix it.", "--worktree", "rates", "--check", TEST)
    assert (result["status"], result["files_changed"]) == ("verified", ["src/prices.py"])
    assert BUG in world.read("src/prices.py") and "Fixed" in world.git("log", "rates")
    assert world.git("-C", "../project-worktrees/rates", "status", "--porcelain") == ""

    unnamed = world.cli("run", "--worktree", "Say hello.")
    assert unnamed.returncode == 0 and "project-worktrees/task-" in unnamed.stderr


def test_a_worktree_and_a_copy_have_the_submodules(quick):
    quick.write({"lib/a.txt": "old\n"})
    for command in ("init -q", "add -A", "commit -qm Library"):
        quick.git("-C", "lib", *command.split())
    quick.git("init", "-qb", "main")
    quick.git("submodule", "-q", "add", "./lib", "lib")
    quick.git("submodule", "-q", "absorbgitdirs")
    quick.commit()
    look = Bash("cat lib/a.txt; echo new > lib/a.txt; git -C lib status -s")
    for options in ({"worktree": "a"}, {"attempts": 1}):
        quick.serve([look])
        quick.run(**options)
        assert quick.requests[1].last.split() == ["old", "M", "a.txt"]


def test_what_cannot_be_a_worktree_is_refused(quick):
    with pytest.raises(UsageError, match="git repository"):
        quick.run(worktree="a")
    quick.commit()
    with pytest.raises(UsageError, match="cannot name"):
        quick.run(worktree="-f")
    with pytest.raises(UsageError, match="was not made"):
        quick.run(worktree="main")
    with pytest.raises(UsageError, match="from 1 to 8"):
        quick.run(worktree="a", attempts=9)
    with pytest.raises(UsageError, match=r"read-only session .* Set another `permission`"):
        quick.run(worktree="a", permission="read-only")
    assert not (quick.folder / "project-worktrees").exists()
