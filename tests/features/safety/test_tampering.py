"""Files that run code outside the sandbox are as they were when a command ends."""

import pytest
from confinement import each_sandbox, use
from world import call

from outrider.testing import Bash, Say, Write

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
