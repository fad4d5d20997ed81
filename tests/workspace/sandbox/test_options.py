import os
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from outrider.features.tools.bash import sandbox_hint
from outrider.workspace.sandbox.options import extra_options, with_options
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.session import Shell


@pytest.fixture
async def shell(sandbox, workspace, tmp_path):
    env = {**os.environ, "JAVA_TOOL_OPTIONS": "-Xmx1g", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTEST_ADDOPTS", None)
    shell = Shell(Policy("read-only", workspace), workspace, tmp_path / "my scratch", env)
    yield shell
    await shell.close()


async def output(shell, command):
    return (await shell.run(command, timeout=120)).output.read_text()


async def test_a_reader_sees_the_failures_of_a_strict_pytest(shell, workspace):
    (workspace / ".pytest_cache").mkdir()
    (workspace / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")
    (workspace / "test_a.py").write_text("def test_a(): assert 0\n")
    for options in ("", "-p no:cacheprovider"):
        said = await output(shell, f"{sys.executable} -m pytest -q {options}")
        assert "FAILED test_a.py::test_a" in said and "Warning" not in said


async def test_our_options_join_the_users_and_are_not_passed_on(shell, tmp_path):
    scratch = tmp_path / "my scratch"
    java = shlex.split(await output(shell, 'echo "$JAVA_TOOL_OPTIONS"'))
    assert java == [f"-Djava.io.tmpdir={scratch}", f"-Duser.home={scratch}/.home", "-Xmx1g"]
    await output(shell, 'JAVA_TOOL_OPTIONS+=" -ea"; exit')
    env = await shell.exported()
    assert env["JAVA_TOOL_OPTIONS"] == "-Xmx1g -ea" and "PYTEST_ADDOPTS" not in env
    assert env["HOME"] == os.environ["HOME"]


def test_maven_writes_to_our_repository_and_reads_the_users(tmp_path, workspace, monkeypatch):
    def maven(*writable, **env):
        policy = Policy("workspace-write", workspace, writable)
        env = with_options(env, extra_options(Path("/scratch"), Path("/cache"), policy))
        return {name: value for name, value in env.items() if name.startswith("MAVEN")}

    monkeypatch.setenv("HOME", str(tmp_path))
    ours, usual = "-Dmaven.repo.local=/cache/maven/repository", tmp_path / ".m2/repository"
    assert maven(MAVEN_OPTS="-Xmx1g") == {"MAVEN_OPTS": f"{ours} -Xmx1g"}
    usual.mkdir(parents=True)
    assert maven() == {"MAVEN_ARGS": f"{ours} -Dmaven.repo.local.tail={usual}"}
    assert maven(usual) == {}
    assert maven(MAVEN_OPTS="-Dmaven.repo.local=r") == {"MAVEN_OPTS": "-Dmaven.repo.local=r"}
    (tmp_path / "jars").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        "<settings><!-- <localRepository>/a</localRepository> -->\n"
        "<localRepository> ${user.home}/jars </localRepository></settings>"
    )
    assert maven()["MAVEN_ARGS"].endswith(f"tail={tmp_path}/jars")


def test_msbuild_keeps_its_workers_only_where_tmp_is_open(workspace):
    def processors(*writable):
        policy = Policy("workspace-write", workspace, writable)
        return extra_options(Path("/s"), Path("/c"), policy).get("DOTNET_PROCESSOR_COUNT")

    assert (processors(), processors(Path("/tmp"))) == ("1", None)


@pytest.mark.parametrize(
    ("said", "failed", "advice"),
    [
        ("Error: EACCES: permission denied, mkdir '/u/.node-spawn-wrap-1'", True, "`writable`"),
        ("java.nio.file.AccessDeniedException: /tmp/a1b", True, "$TMPDIR"),
        ("mkdir /u/go: read-only file system", True, "$TMPDIR"),
        ("You don't have write permissions for the /var/lib/gems directory.", True, "$TMPDIR"),
        ("error: could not write config file .git/config: Device or resource busy", False, "ask"),
        ("/u/.m2/repository/a/a.pom.part.lock (No such file or directory)", True, "repo.local"),
        ("No plugin found in the repositories [local (/u/.m2/repository)]", True, "repo.local"),
        ("git@example.invalid: Permission denied (publickey).", True, "`readable`"),
        ("error: No private key found\n\nfatal: failed to write commit object", True, "signing"),
        ("test_permission_denied PASSED\nexcept PermissionError:", False, ""),
    ],
)
def test_a_refused_write_is_recognised(workspace, tmp_path, said, failed, advice):
    session = SimpleNamespace(workspace=SimpleNamespace(scratch=tmp_path))
    policy = Policy("workspace-write", workspace)
    agent = SimpleNamespace(writes="workspace", policy=policy, session=session)
    hint = sandbox_hint(agent, said, failed=failed)
    assert advice in hint and bool(hint) == bool(advice)
