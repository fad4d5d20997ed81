"""The disk of `OUTRIDER_HOME` fills up in the middle of a run."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest
from programs import need
from world import COMMAND

from outrider.testing import Bash, Say, Write


@pytest.mark.parametrize("then", [Write("b", "b"), Say("Done.")], ids=["write", "answer"])
def test_it_gives_one_json_object_that_names_the_folder(world, then):
    private = [need("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")

    def fill(request):
        ballast = Path(f"/proc/{process.pid}/root{world.home}/ballast")
        with contextlib.suppress(OSError), ballast.open("wb", 0) as file:
            while True:
                file.write(bytes(4096))
        return then

    world.serve([Bash("echo a > a"), fill, Say("Done.")])
    script = 'mount -t tmpfs -o size=32m tmpfs "$OUTRIDER_HOME" && exec "$@"'
    command = [*private, "sh", "-c", script, "sh", *COMMAND, "run", "Go.", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=world.project, text=True, **pipes) as process:
        out, err = process.communicate()
    result = json.loads(out)
    assert (process.returncode, result["status"]) == (1, "error") and "Traceback" not in err
    assert str(world.home) in result["reason"] and result["session_id"]
