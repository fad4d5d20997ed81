import os
import shutil
import subprocess
import sys
from pathlib import Path

from programs import need

from outrider.testing import Bash

ROOT = Path(__file__).parents[2]


def test_under_uv_run_the_agent_gets_the_users_python_and_not_ours(world):
    theirs = world.folder / "bin" / "python"
    theirs.parent.mkdir()
    theirs.symlink_to(sys.executable)
    uv = os.environ.get("UV") or need("uv")  # `uv run` names itself there
    world.setenv(PATH=f"{theirs.parent}:/usr/bin:/bin:{Path(shutil.which('git')).parent}")
    world.serve([Bash('command -v python; echo "venv=$VIRTUAL_ENV."')])
    command = [uv, "run", "--no-sync", "--offline", "outrider", "run", "-C", world.project, "Look."]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    assert f"{theirs}\nvenv=." in world.requests[-1].last
