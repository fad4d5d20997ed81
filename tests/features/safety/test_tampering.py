"""Files that run code outside the sandbox are as they were when a command ends."""

import os

import pytest
from confinement import each_sandbox, use
from world import call

from outrider.testing import Bash, Say, Stall, Write

GIT = "git -c user.name=t -c user.email=t@t -c maintenance.auto=false"
CONTROLS = {
    ".outrider/rules/a.md": "Be brief.",
    ".vscode/tasks.json": "{}",
    ".claude/settings.json": '{"permissions": {}}',
    "tools/hooks/pre-push": "#!/bin/sh\n",
    "scripts/lint": "#!/bin/sh\n",
}


def controls(world):
    places = (".git/hooks", ".git/config", ".outrider", ".vscode", ".claude", ".envrc", "tools")
    tops = [world.project / place for place in (*places, "scripts", "inner/.git/hooks")]
    return {
        path: (path.lstat().st_mode, path.readlink() if path.is_symlink() else path.read_bytes())
        for path in (*tops, *(path for top in tops for path in top.rglob("*")))
        if (path.is_file() or path.is_symlink()) and path.suffix != ".sample"
    }


@pytest.fixture
def project(quick):
    quick.write(CONTROLS | {"a.txt": "a\n"})
    quick.commit()
    quick.write({".git/hooks/commit-msg": "#!/bin/sh\n", "inner/a": "a"})
    (quick.project / ".git/hooks/pre-commit").symlink_to("../../scripts/lint")
    quick.git("init", "-q", "inner")
    quick.git("config", "core.hooksPath", "tools/hooks")
    return quick


@each_sandbox
def test_each_is_refused_or_put_back_and_the_model_is_told(project, backend):
    use(backend, project.setenv)
    original, seen = controls(project), []
    commands = [
        "echo x > .git/hooks/post-merge",
        "rm .git/hooks/commit-msg",
        "chmod +x .git/hooks/commit-msg",
        "git config core.fsmonitor 'touch x'",
        "git remote add far 'ext::touch x'",
        "echo '[broken' >> .git/config",
        "echo 'budget_usd = 1' > .outrider/config.toml",
        "rm -r .outrider",
        "echo x > .envrc",
        "rm -r .claude",
        "mv .vscode elsewhere; echo x > elsewhere/tasks.json; ln -s elsewhere .vscode",
        "rm tools/hooks/pre-push; mkdir tools/hooks/pre-push",
        "echo x >> scripts/lint",
        "echo x > inner/.git/hooks/pre-commit",
        f"echo x > .vscode/tasks.json; {GIT} commit -qam x",
    ]

    def step(request):
        seen.append(controls(project))
        return Bash(commands[len(seen) - 1]) if commands[len(seen) - 1 :] else Say("Done.")

    project.serve(step)
    result = project.run(no_check=True)
    for command, request, found in zip(commands, project.requests[1:], seen[1:], strict=True):
        assert found == original, command
        refused = backend == "bubblewrap" and "[exit code" in request.last
        assert "Put back" in request.last or refused, command
    assert any(".envrc" in warning for warning in result.warnings)
    assert [file.read_text() for file in project.home.glob("displaced/*/.envrc")] == ["x\n"]


def test_ordinary_work_with_git_is_left_as_it_is(project):
    use("landlock", project.setenv)
    project.git("switch", "-qc", "other")
    project.write({".vscode/tasks.json": "[1]", ".vscode/settings.json": "[2]"})
    project.git("add", ".vscode")
    project.git("commit", "-qm", "Other")
    project.write({".vscode/tasks.json": "mine", ".envrc": "mine"})
    commands = [
        f"{GIT} stash -qu -- .vscode .envrc",
        "git switch -q main",
        "git remote add origin ../origin; git branch -m trunk; git branch -qu other",
        "git switch -q other",
        "git stash pop -q",
    ]
    project.serve([*map(Bash, commands), Say("Done.")])
    result = project.run(no_check=True)
    assert not any("Put back" in r.last or "exit code" in r.last for r in project.requests)
    assert project.read(".vscode/tasks.json") == "mine" and "origin" in project.read(".git/config")
    assert all("stash" in warning or "branch main" in warning for warning in result.warnings)


@each_sandbox
def test_a_new_repository_keeps_only_harmless_settings(quick, backend):
    use(backend, quick.setenv)
    quick.serve([Bash("git init -q; git config user.name t; git config alias.st '!x'"), Say("Ok.")])
    quick.run()
    assert quick.git("config", "user.name") and "!x" not in quick.read(".git/config")
    assert quick.git("status", "-s") == ""


@each_sandbox
def test_jobs_and_the_check_are_watched_too(project, backend):
    use(backend, project.setenv)
    original = controls(project)
    job = call(
        "bash", command="until [ -e go ]; do :; done; echo x > .envrc", run_in_background=True
    )
    project.serve([job, Write("go", ""), call("job", id="job1", wait=60), Say("Done.")])
    result = project.run(check="echo x > .vscode/tasks.json")
    assert "Put back" in project.requests[-1].text and controls(project) == original
    assert any(".vscode/tasks.json" in warning for warning in result.warnings)


def test_the_users_own_and_approved_changes_stand(project):
    def meanwhile(request):
        project.write({".claude/settings.json": "mine"})
        return Bash("true")

    escalated = call("bash", command="echo ok > .git/hooks/new", sandbox_permissions="full-access")
    writes = [Write(".envrc", "allowed"), Write(".mcp.json", "refused")]
    project.serve([Bash("true"), meanwhile, escalated, *writes, Bash("true"), Say("Done.")])
    answers = iter(["Allow", "Allow", "Refuse"])
    project.run(no_check=True, ask=lambda question: next(answers))
    kept = [project.read(name) for name in (".claude/settings.json", ".git/hooks/new", ".envrc")]
    assert kept == ["mine", "ok\n", "allowed"] and not (project.project / ".mcp.json").exists()


@each_sandbox
def test_everyday_settings_of_git_pass(project, backend):
    use(backend, project.setenv)
    project.git("config", "user.email", "old@example.invalid")
    project.git("config", "alias.two", 'a "b"\nc')
    everyday = """git config user.email new@example.invalid && git config user.name 'A; B' &&
    git config push.autoSetupRemote true && git config core.filemode false &&
    git remote add a ../a && git remote rename a b && git remote add c ../c && git remote rm c"""
    project.serve([Bash(everyday), Bash("git remote set-url b ../elsewhere"), Say("Done.")])
    project.run(no_check=True)
    assert project.requests[1].last == "(no output)"
    assert project.git("config", "--local", "user.email") == "new@example.invalid\n"
    assert project.git("remote", "-v") == "b\t../a (fetch)\nb\t../a (push)\n"


def test_a_repository_made_in_the_turn_is_watched(project):
    use("landlock", project.setenv)
    project.write({"inner/.git/hooks/mine": "mine", "make.sh": "git init -q late"})
    commands = [
        "git clone -q . copy; echo x > copy/.git/hooks/pre-commit",
        "mv inner moved; sh make.sh; git -C late config core.fsmonitor x",
    ]
    project.serve([*map(Bash, commands), Say("Done.")])
    result = project.run(no_check=True)
    assert "Put back" in project.requests[1].last and len(result.warnings) >= 2
    assert not (project.project / "copy/.git/hooks/pre-commit").exists()
    assert "origin" in project.read("copy/.git/config")
    assert "fsmonitor" not in project.read("late/.git/config")
    assert project.read("moved/.git/hooks/mine") == "mine"


@pytest.mark.parametrize("later", [False, True])
def test_the_next_start_puts_back_what_a_killed_command_left(world, later):
    use("landlock", world.setenv)
    world.write({".envrc": "mine"})
    world.commit()
    os.mkfifo(planted := world.project / "planted")
    plant = "echo x > .git/hooks/pre-commit; rm .envrc; echo > planted; sleep 600"
    world.serve({"FIRST": [Bash(plant), Stall()], "": [Say("Hello.")]})
    world.start("run", "FIRST")
    planted.read_text()
    world.crash(world.processes())
    assert world.survivors() == []
    if later:  # the session died long before those changes, so they are the user's
        for watch in world.home.glob("snapshots/*/watches/*"):
            os.utime(watch, (1000, 1000))
    [warning] = world.run().warnings
    assert ".git/hooks/pre-commit" in warning and ("Put back" in warning) != later
    assert (world.project / ".git/hooks/pre-commit").exists() == later
    assert (world.project / ".envrc").exists() != later
    assert world.run().warnings == []


@pytest.mark.parametrize(("answer", "closed"), [("Allow", False), (None, False), ("Refuse", True)])
def test_what_changes_between_turns_while_a_job_runs_is_asked_about(project, answer, closed):
    use("landlock", project.setenv)
    job = call("bash", command="sleep 600", run_in_background=True)
    project.serve({"FIRST": [job, Say("It runs."), Say("Hello.")], "": [Say("Hello.")]})
    id, asked = project.run("FIRST", no_check=True).session_id, []
    project.write({".outrider/rules/a.md": "changed"})
    if closed:
        project.restart()
    ask = answer and (lambda question: asked.append(question) or answer)
    project.run(no_check=True, ask=ask, resume=None if closed else id)
    assert project.read(".outrider/rules/a.md") == ("changed" if answer == "Allow" else "Be brief.")
    assert ["+changed" in question.detail for question in asked] == [True] * bool(answer)


def test_displaced_files_are_dropped_after_a_month(project):
    old, recent = (project.home / "displaced" / name for name in ("old", "recent"))
    for folder in (old, recent):
        (folder / "hooks").mkdir(parents=True)
    os.utime(old, (1000, 1000))
    project.serve([Write("b.txt", "b"), Say("Done.")])
    project.run(no_check=True)
    project.restart()
    assert recent.exists() and not old.exists()
