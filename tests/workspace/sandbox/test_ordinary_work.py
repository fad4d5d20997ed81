"""What developers do every day works in the sandbox as it does outside."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from confinement import git, repository
from programs import need

from outrider.workspace.sandbox.backend import backend
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.once import run_once
from outrider.workspace.shell.session import Shell


@pytest.fixture
def user(tmp_path, monkeypatch):
    (home := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "GNUPGHOME"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def run(sandbox, user, workspace, tmp_path):
    async def run(script, folder=workspace, permission="workspace-write"):
        ran = await run_once(
            script,
            Policy(permission, folder),
            cwd=folder,
            env=os.environ,
            scratch=tmp_path / "scratch",
            cache=tmp_path / "cache",
            timeout=60,
        )
        return ran.exit_code, ran.output.read_text()

    return run


@pytest.fixture
def fixed():
    """The start of some names in /tmp."""
    prefix = f"fixed-{uuid.uuid4().hex}"
    yield f"/tmp/{prefix}"
    for path in Path("/tmp").glob(f"{prefix}*"):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_new_names_in_tmp_are_writable(run, fixed):
    code = f"""import os, socket, sqlite3
db = sqlite3.connect("{fixed}.db"); db.execute("create table t(a)"); db.commit()
server = socket.socket(socket.AF_UNIX); server.bind("{fixed}.sock"); server.listen()
socket.socket(socket.AF_UNIX).connect("{fixed}.sock"); os.unlink("{fixed}.sock")"""
    script = f"""set -e; umask 027; echo a > {fixed}; echo b >> {fixed}; cat {fixed}
    mkdir -p {fixed}-d/sub; echo 'echo ran' > s; mv s {fixed}-d/sub; cd {fixed}-d/sub
    chmod +x s; touch -d 2001-01-01 s; ln -s s link; ./link; mv s t; ln t u; cd -  >/dev/null
    git init -q {fixed}-d/repository; mv {fixed}-d/sub/t .
    {shlex.join([sys.executable, "-c", code])}"""
    assert await run(script) == (0, "a\nb\nran\n")
    assert Path(fixed).stat().st_mode & 0o777 == 0o640
    assert await run(f"cat {fixed}; echo c > {fixed}; rm -r {fixed}*") == (0, "a\nb\n")
    assert not Path(f"{fixed}-d").exists()


async def test_what_others_keep_in_tmp_stays_closed(run, fixed):
    theirs = Path(f"{fixed}-theirs")
    plant(theirs, {"a": "theirs"})
    Path(fixed).write_text("theirs")
    attempts = [
        *(f"{verb} {fixed}" for verb in ("echo >", "echo >>", "rm", "chmod 777")),
        f"echo > {fixed}-new; mv {fixed}-new {fixed}",
        f"mv {fixed} {fixed}-moved",
        f"ln {fixed} {fixed}-hard",
        f"ln -s {fixed} {fixed}-soft; echo > {fixed}-soft",
        f"ln -s {theirs} {fixed}-folder; rm {fixed}-folder/a",
        f"mkdir {fixed}-own; echo > {fixed}-own/../{theirs.name}/b",
    ]
    _, output = await run("".join(f"{a} && echo WROTE {n}\n" for n, a in enumerate(attempts)))
    assert "WROTE" not in output
    assert (Path(fixed).read_text(), contents(theirs)) == ("theirs", {theirs / "a": b"theirs"})
    assert (await run(f"echo > {fixed}-reader", permission="read-only"))[0] != 0


@pytest.mark.parametrize("permission", ["workspace-write", "read-only"])
async def test_tools_keep_state_in_a_home_of_their_own(run, user, permission):
    plant(user, {".cache/lint/v1/cache": "old\n", ".toolrc": "settings\n", ".tool/settings": ""})
    plant(user, {f".cache/browser/{number}": "downloaded\n" for number in range(100)})
    plant(user, {".npmrc": "registry=http://mirror.test/\n//mirror.test/:_authToken=planted\n"})
    before = contents(user)
    script = """set -e; cd; cat .toolrc .cache/lint/v1/cache .cache/browser/7 .npmrc
    echo new > .cache/lint/v1/cache; mkdir -p .cache/lint/v2 .new .config/new .local/state/new
    echo > .tool/log; ! (echo >> .toolrc) 2>/dev/null"""
    said = "settings\nold\ndownloaded\nregistry=http://mirror.test/\n"
    assert await run(script, permission=permission) == (0, said)
    assert await run("cat ~/.cache/lint/v1/cache", permission=permission) == (0, "new\n")
    assert contents(user) == before and not (user / ".new").exists()


async def test_a_link_left_in_that_home_leads_outrider_nowhere(run, user, tmp_path):
    plant(user, {".cache/lint/cache": "cached"})
    (victim := tmp_path / "victim").mkdir()
    assert await run(f"rm -r ~/.cache/lint; ln -s {victim} ~/.cache/lint") == (0, "")
    plant(user, {".later": "later"})
    assert await run("cat ~/.later ~/.cache/lint/cache") == (0, "latercached")
    assert list(victim.iterdir()) == []


async def test_a_path_that_the_agent_names_is_the_users(sandbox, user, workspace, tmp_path):
    plant(user, {"template/a": "a"})
    shell = Shell(Policy("workspace-write", workspace), workspace, tmp_path / "s", os.environ)
    try:
        assert (await shell.run("cp -r ~/template .; echo > ~/report", timeout=60)).exit_code
        ran = await shell.run("echo > ~/.zshenv", timeout=60)
    finally:
        await shell.close()
    assert not (workspace / "template").is_symlink()
    assert ran.exit_code == 0 and f"{user}/.zshenv, is untouched" in ran.note
    assert sorted(path.name for path in user.iterdir()) == ["template"]


async def test_git_finds_the_identity_for_this_folder(run, user):
    rule = '[includeIf "gitdir:~/work/"]\n\tpath = .work\n'
    plant(user, {".gitconfig": rule, ".work": "[user]\nname = At Work", "work/shop/a": ""})
    assert await run("git init -q; git config user.name", user / "work/shop") == (0, "At Work\n")


@pytest.mark.parametrize("linked", [True, False])
async def test_git_rewrites_history_and_leaves_nothing_stale(run, workspace, tmp_path, linked):
    repository(workspace)
    git(workspace, "branch", "old")
    git(workspace, "config", "branch.old.remote", "origin")
    git(workspace, "pack-refs", "--all")
    folder = tmp_path / "linked" if linked else workspace
    if linked:
        git(workspace, "worktree", "add", "-q", folder)
    script = """set -e; save() { echo $1 > $1; git add $1; git commit -qm $1; }
    git checkout -qb one; save b; git checkout -qb two HEAD~; save c; git rebase -q one
    git checkout -q one; git cherry-pick two >/dev/null; echo > b; git stash -q; git stash pop -q
    git branch -qD old; git branch -qu two; git branch -m renamed; git log --format=%s"""
    assert await run(script, folder) == (0, "c\nb\nfirst\n")
    assert git(folder, "stash", "list") + git(folder, "branch", "--list", "old") == ""
    assert git(folder, "config", "branch.renamed.merge") == "refs/heads/two\n"
    stale = ("*.lock", "CHERRY_PICK_HEAD", "rebase-*")
    assert [path for name in stale for path in (workspace / ".git").rglob(name)] == []
    if linked:
        others = "git config core.pager x", f"rm {shlex.quote(str(workspace))}/.git/index"
        assert (await run(" || ".join(others), folder))[0] != 0


async def test_a_commit_is_signed_and_the_key_stays_outside(run, workspace, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # a socket's path must be short
        monkeypatch.setenv("HOME", home)
        gpg = [need("gpg"), "--batch", "--passphrase", "", "--quick-generate-key"]
        try:
            subprocess.run([*gpg, "Test <test@example.com>", "ed25519"], check=True)
            subprocess.run(["gpgconf", "--kill", "all"], check=True)
            repository(workspace)
            git(workspace, "config", "commit.gpgsign", "true")
            assert await run("git commit -q --allow-empty -m signed") == (0, "")
            assert git(workspace, "log", "-1", "--format=%G?") == "G\n"
            assert await run("git log -1 --format=%G?") == (0, "G\n")
            _, exported = await run("gpg --batch --armor --export-secret-keys")
            assert "PRIVATE KEY" not in exported
        finally:
            subprocess.run(["gpgconf", "--kill", "all"], check=True)


async def test_a_program_that_hides_its_memory_still_connects(run, workspace):
    """As ssh-agent does. Under Landlock it must stay visible, or only root could serve it."""
    (workspace / "agent.py").write_text("""import ctypes, socket
prctl = ctypes.CDLL(None).prctl
assert prctl(4, 0, 0, 0, 0) == 0
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
print(prctl(3, 0, 0, 0, 0))
""")
    code, dumpable = await run(f"{sys.executable} agent.py")
    assert (code, dumpable) == (0, "1\n" if backend() == "landlock" else "0\n")
