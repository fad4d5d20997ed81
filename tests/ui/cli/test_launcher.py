import os
import shutil
import subprocess
import sys
from pathlib import Path

from outrider.testing import Bash

ROOT = Path(__file__).parents[3]


def test_under_uv_run_the_agent_gets_the_users_python_and_not_ours(world):
    theirs = world.folder / "bin" / "python"
    theirs.parent.mkdir()
    theirs.symlink_to(sys.executable)
    found = subprocess.check_output([ROOT / "uv", "run", "--no-sync", "printenv", "UV"], cwd=ROOT)
    uv = os.fsdecode(found.strip())  # before PATH changes, as the script may have found it there
    world.setenv(PATH=f"{theirs.parent}:/usr/bin:/bin:{Path(shutil.which('git')).parent}")
    world.serve([Bash('command -v python; echo "venv=$VIRTUAL_ENV."')])
    command = [uv, "run", "--no-sync", "--offline", "outrider", "run", "-C", world.project, "Look."]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    assert f"{theirs}\nvenv=." in world.requests[-1].last


def test_the_script_prefers_its_own_uv_then_the_machines(tmp_path):
    def place(path, says):
        path.parent.mkdir(parents=True)
        path.write_text(f'#!/bin/sh\necho {says} "$1"\n')
        path.chmod(0o755)

    def launch():
        env = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
        return subprocess.check_output([script, "two words"], env=env, text=True)

    (checkout := tmp_path / "李 小明").mkdir()
    script = shutil.copy(ROOT / "uv", checkout)
    place(tmp_path / "bin" / "uv", "installed")
    assert launch() == "installed two words\n" and not (checkout / ".uv").exists()
    place(checkout / ".uv" / "bin" / "uv", "own")
    assert launch() == "own two words\n"
