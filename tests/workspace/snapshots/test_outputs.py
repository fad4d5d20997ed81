"""What someone has put in a build or dependency folder by hand."""

import os

import pytest

from outrider.base.errors import OutriderError
from outrider.testing import Bash, Say
from outrider.workspace.snapshots import outputs


def held(world, *tops):
    return {
        path: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for top in tops
        for path in (world.project / top).rglob("*")
        if path.is_file()
    }


@pytest.fixture
def project(quick):
    quick.write({".gitignore": "dist/\ntarget\nout/*\nnode_modules\n.venv\n", "a": "a"})
    quick.write({"package.json": "{}", "Cargo.toml": ""})
    quick.commit()
    return quick


@pytest.mark.parametrize("command", ["git clean -fdxq", "rm -rf dist target out .venv cmake"])
def test_small_folders_come_back_whole_and_as_old_as_they_were(project, command):
    tops = ("dist", "target", "out", ".venv", "cmake")
    project.write({f"{top}/{name}": top for top in tops for name in ("app.js", "deep/notes.md")})
    project.write(dict.fromkeys(("target/CACHEDIR.TAG", "out/CACHEDIR.TAG"), ""))
    project.write({"cmake/CMakeCache.txt": ""})
    (project.project / "dist/app.js").chmod(0o700)
    original = held(project, *tops)
    project.serve([Bash(command), Say("Clean.")] * 2)
    for _ in range(2):
        result = project.run(no_check=True)
        assert (result.warnings, held(project, *tops)) == ([], {})
        for step, state in (("/undo", original), ("/redo", {}), ("/undo", original)):
            project.run(step, resume=result.session_id)
            assert held(project, *tops) == state, step


def test_an_overwritten_file_comes_back_but_a_build_is_no_change(project):
    project.write({f"dist/{n}.js": "old" for n in range(20)} | {"dist/notes": "mine"})
    build = "for file in dist/*.js; do rm $file; echo built > $file; done"
    project.serve({"BUILD": [Bash(build), Say("Ok.")], "": [Bash("echo > dist/notes"), Say("Ok.")]})
    built = project.run("BUILD", no_check=True)
    assert "No turn" in project.run("/undo --list", resume=built.session_id).answer
    id = project.run(no_check=True).session_id
    project.write({"dist/notes": "later"})
    with pytest.raises(OutriderError, match="changed since: dist/notes"):
        project.run("/undo", resume=id)
    project.run("/undo --force", resume=id)
    assert (project.read("dist/notes"), project.read("dist/1.js")) == ("mine", "built\n")
    project.run("/redo", resume=id)
    assert project.read("dist/notes") == "later"


def test_of_large_folders_what_stands_out_comes_back_and_the_rest_is_named(project, monkeypatch):
    monkeypatch.setattr(outputs, "_FILES", 20)
    project.write({f"dist/js/{n}.js": "built" for n in range(30)})
    project.write({"node_modules/.package-lock.json": "{}", "node_modules/a/index.js": ""})
    mine = {"dist/js/notes.md": "odd type", "dist/js/mine.js": "odd time", "node_modules/todo": "x"}
    project.write(mine)
    os.utime(project.project / "dist/js/mine.js", (1000, 1000))
    commands = ["mv dist/js/1.js dist/js/1-new.js", "rm dist/js/2.js", "git clean -fdxq"]
    project.serve([*map(Bash, commands), Say("Clean.")])
    result = project.run(no_check=True)
    renamed, removed, cleaned = (request.last for request in project.requests[1:])
    assert renamed == "(no output)" and "all of it: dist/js/2.js." in removed
    assert "all of it: dist, node_modules." in cleaned and len(result.warnings) == 2
    project.run("/undo", resume=result.session_id)
    assert {name: project.read(name) for name in mine} == mine
    assert len(held(project, "dist", "node_modules")) == 3
