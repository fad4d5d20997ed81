"""Runs `cases.py` where the only hosts are its own listeners."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from confinement import each_sandbox
from programs import need

SETUP = """set -e; ip link set lo up; ip address add 192.0.2.1/24 dev lo
mount --bind hosts /etc/hosts; mount --bind resolv.conf /etc/resolv.conf; cd "$0"; exec "$@"
"""


@each_sandbox
@pytest.mark.timeout(600)
def test_the_network_rules(backend, tmp_path):
    unshare = [need("unshare"), "--user", "--map-root-user", "--net", "--mount"]
    if subprocess.run([*unshare, need("ip"), "link"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("namespaces are forbidden here")
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n192.0.2.7 listed.test\n")
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\nsearch corp.test\n")
    cases = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("cases.py")]
    cases += ["-k", backend, "-p", "no:cacheprovider", f"--basetemp={tmp_path}/t", "--tb=short"]
    command = [*unshare, "sh", "-c", SETUP, Path.cwd(), *cases]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "skipped" not in ran.stdout
