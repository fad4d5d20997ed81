"""A copy runs on its own code, with the original's packages, under each sandbox."""

import os
import subprocess
import sys

import pytest
from confinement import BACKENDS, use
from programs import need

from outrider.workspace.copies.copy import Copy
from outrider.workspace.workspace import Workspace

SHOW = "import shop, tax; print(shop.NAME, tax.RATE)"


@pytest.fixture(params=BACKENDS)
def project(request, world):
    use(request.param, world.setenv)
    world.write({"src/shop.py": "NAME = 'old'", ".gitignore": ".venv\nnode_modules\ndist\n"})
    return world


def install(world, venv):
    """As an editable install leaves it."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "_shop.pth").write_text(f"{world.project}/src\n")
    (packages / "tax.py").write_text("RATE = 19")
    (venv / "bin/show").write_text(f"#!{venv}/bin/python\n{SHOW}")
    (venv / "bin/show").chmod(0o755)


async def copy_of(source):
    return await Copy.of(source, await source.snapshots.take())


async def output(copy, command, **env):
    policy = copy.policy("workspace-write")
    ran = await copy.run(command, policy, copy.root, {**os.environ, **env}, 60)
    return (
        ran.output.read_text().strip()
        if ran.exit_code == 0
        else f"failed: {ran.output.read_text()}"
    )


async def test_an_editable_install_leads_to_the_copy(project):
    install(project, project.project / ".venv")
    project.commit()
    copy = await copy_of(Workspace(project.project))
    copy.put({"src/shop.py": b"NAME = 'new'"})
    assert await output(copy, f".venv/bin/python -I -c '{SHOW}'") == "new 19"
    assert await output(copy, "show", PATH=f"{project.project}/.venv/bin:/usr/bin:/bin") == "new 19"
    assert await output(copy, "git log --format=%s; git diff --name-only") == "Start\nsrc/shop.py"

    # A path that is not rewritten finds nothing of the original, and packages cannot be altered.
    (copy.root / "path").write_text(str(project.project / "src/shop.py"))
    assert (await output(copy, "cat $(cat path)")).startswith("failed")
    assert (await output(copy, "echo >> .venv/lib/*/site-packages/tax.py")).startswith("failed")

    second = await copy_of(copy)
    second.put({"src/shop.py": b"NAME = 'newer'"})
    assert await output(second, ".venv/bin/show; git log --format=%s") == "newer 19\nStart"
    for each in (second, copy):
        each.close()
        assert not each.root.exists()
    assert project.read("src/shop.py") == "NAME = 'old'" and project.git("status", "-s") == ""


async def test_so_does_one_in_an_environment_elsewhere(project):
    install(project, venv := project.folder / "venv")
    copy = await copy_of(Workspace(project.project))
    copy.put({"src/shop.py": b"NAME = 'new'"})
    assert await output(copy, "show", PATH=f"{venv}/bin:/usr/bin:/bin") == "new 19"
    copy.close()


async def test_a_workspaces_packages_link_to_the_copy(project):
    need("node")
    project.write({"packages/a/index.js": "exports.name = 'old'", "node_modules/tax/index.js": ""})
    project.write({"packages/b/package.json": "{}", "packages/b/dist/built.js": ""})
    (project.project / "node_modules/@shop").mkdir()
    (project.project / "node_modules/@shop/a").symlink_to("../../packages/a")
    project.commit()
    show = """node -p 'require("tax"), require("./dist/built"), require("@shop/a").name'"""
    copy = await copy_of(Workspace(project.project))
    copy.put({"packages/a/index.js": b"exports.name = 'new'"})
    assert await output(copy, f"cd packages/b && {show}") == "new"
    inner = await copy_of(Workspace(project.project / "packages/b"))
    assert await output(inner, show) == "old"
    copy.close()
    inner.close()


async def test_a_copy_of_a_subfolder_is_a_whole_repository_on_its_own_code(project):
    project.write({"tests/look.py": "import shop; print(shop.NAME)"})
    install(project, project.project / ".venv")
    project.commit()
    copy = await copy_of(Workspace(project.project / "src"))
    copy.put({"shop.py": b"NAME = 'new'"})
    inner = await copy_of(copy)
    for each in (copy, inner):
        line = "cd .. && .venv/bin/show && git status -s --untracked-files=no && realpath tests"
        said = (await output(each, line)).split()
        assert said == ["new", "19", "M", "src/shop.py", str(each.root.parent / "tests")]
    inner.close()
    copy.close()


async def test_nothing_is_put_through_a_link(world):
    world.write({"a.txt": "a"})
    (world.project / "out").symlink_to(world.folder / "tmp")
    copy = await copy_of(Workspace(world.project))
    copy.put({"out/escaped": b"x", "a.txt": None, "new/b.txt": b"b"})
    assert not (world.folder / "tmp/escaped").exists()
    assert sorted(path.name for path in copy.root.iterdir()) == ["new", "out"]
    copy.close()
