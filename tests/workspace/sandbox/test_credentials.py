import os

import pytest

from outrider.base.errors import ToolError
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.private import require_public
from outrider.workspace.shell.once import run_once
from outrider.workspace.shell.session import Shell

PLANTED = {
    ".ssh/id_ed25519": "planted",
    ".ssh/keys/work": "planted",
    ".aws/credentials": "planted",
    ".config/gh/hosts.yml": "planted",
    ".docker/config.json": "planted",
    ".npmrc": "registry=http://mirror.test/\n//mirror.test/:_authToken=planted\n",
    ".m2/settings.xml": "<settings><password>planted</password></settings>",
    "elsewhere/kube": "planted",
    "dotfiles/netrc": "planted",
}
PUBLIC = (".ssh/id_ed25519.pub", ".ssh/known_hosts", ".config/tool/settings", "dotfiles/vimrc")


@pytest.fixture
def user(tmp_path, monkeypatch):
    home = tmp_path / "user"
    for name, text in (PLANTED | dict.fromkeys(PUBLIC, "open\n")).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / ".netrc").symlink_to("dotfiles/netrc")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KUBECONFIG", f"{home}/elsewhere/kube:/dev/null")
    return home


async def output(command, policy, tmp_path):
    ran = await run_once(
        command, policy, cwd=policy.workspace, env=os.environ, scratch=tmp_path / "tmp", timeout=120
    )
    return ran.output.read_text()


@pytest.mark.parametrize("permission", ["read-only", "workspace-write"])
async def test_commands_cannot_read_credentials(sandbox, user, workspace, tmp_path, permission):
    (tmp_path / "home/private").mkdir(parents=True)
    (tmp_path / "home/private/keys").write_text("planted")
    script = f"""exec 2>/dev/null; ln {user}/.aws/credentials linked; cat linked ~/.netrc
    grep -Rh planted ~/. {user} ../home; cd {user}; cat {" ".join(PUBLIC)}"""
    assert await output(script, Policy(permission, workspace), tmp_path) == "open\n" * len(PUBLIC)


async def test_a_running_shell_follows_the_home_folder(sandbox, user, workspace, tmp_path):
    shell = Shell(Policy("workspace-write", workspace), workspace, tmp_path / "tmp", os.environ)
    try:
        await shell.run("export KEPT=kept", timeout=60)
        (user / ".pgpass").write_text("planted")
        (user / "data.csv").write_text("data ")
        ran = await shell.run("cat ~/.pgpass ~/data.csv 2>/dev/null; echo $KEPT", timeout=60)
        assert ran.output.read_text() == "data kept\n"
    finally:
        await shell.close()


def test_file_tools_cannot_either(user, workspace):
    (workspace / "link").symlink_to(user / ".aws")
    for path in (*(user / name for name in PLANTED), workspace / "link/credentials"):
        with pytest.raises(ToolError, match="closed to agents"):
            require_public(path)
    for name in PUBLIC:
        require_public(user / name)


async def test_the_user_can_open_one(sandbox, user, workspace, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/config.toml").write_text('readable = ["~/.aws"]')
    script = "cat ~/.aws/credentials ~/.ssh/id_ed25519 2>/dev/null"
    assert await output(script, Policy("read-only", workspace), tmp_path) == "planted"


async def test_a_copy_reads_only_what_it_borrows_of_its_original(sandbox, workspace, tmp_path):
    original = tmp_path / "original"
    (original / ".venv").mkdir(parents=True)
    (original / ".venv/library").write_text("borrowed")
    (original / "source").write_text("source")
    (workspace / ".venv").symlink_to(original / ".venv")
    policy = Policy("workspace-write", workspace, original=original, borrowed=(original / ".venv",))
    script = "exec 2>/dev/null; echo > .venv/library; cat ../original/source .venv/library"
    assert await output(script, policy, tmp_path) == "borrowed"
