"""What the first message says of the project."""

from world import FIX, SHOP, VENV

from outrider.features.context.orientation import LAYOUT_CHARS, layout
from outrider.testing import Bash, Edit, Say
from outrider.workspace.shell.session import Shell
from outrider.workspace.workspace import Workspace


def test_the_first_message_spares_the_first_calls_and_the_last(world):
    world.write(SHOP | {"docs/guide.md": "", "tools/deep/down/x.sh": ""})
    world.commit()
    world.write({"docs/guide.md": "new", "line\nbreak.txt": ""})
    world.serve([Edit("prices.py", "percent // 10\n", FIX), Say("Fixed.")])
    result = world.run()
    first = world.requests[0].text
    assert "At the start: branch main, M docs/guide.md, '?? line\\nbreak.txt'." in first
    assert "Code: ./ prices.py test_prices.py; tools/deep/ down/x.sh." in first
    assert f"Outrider runs `{result.check.command}` and returns any failure" in first
    assert (result.status, len(world.requests)) == ("verified", 2)


def test_it_is_said_once_and_stays_cached(quick):
    quick.write(VENV | {".venv/bin/python": ""})
    quick.commit()
    quick.serve([Bash("git switch -qc other; touch a.py"), Say("One."), Say("Two.")])
    quick.run("More.", resume=quick.run().session_id)
    assert quick.requests[-1].extends(quick.requests[0])
    assert quick.requests[-1].text.count("At the start") == 1
    assert "branch main, no changes. Python: .venv/bin/python." in quick.requests[0].text


def test_no_check_is_promised_that_will_not_run(quick):
    quick.write(SHOP)
    quick.serve([Say("One."), Say("Two.")])
    quick.run(no_check=True)
    quick.run(permission="read-only")
    assert not any("Outrider runs" in r.text or "At the start" in r.text for r in quick.requests)


def test_a_repositorys_settings_can_change_nothing(quick):
    quick.write({"a.txt": "a"})
    quick.commit()
    quick.git("config", "core.fsmonitor", f"touch {quick.project}/ran; false #")
    quick.serve([Say("Hello.")])
    quick.run()
    assert "branch main" in quick.requests[0].text and not (quick.project / "ran").exists()


def test_a_large_project_is_described_within_a_budget():
    files = [f"{top}/part{n}/module{m}.go" for top in "ab" for n in range(90) for m in range(9)]
    assert layout(files) == "a/, b/"
    shown = layout([f"tests/test_{n}.py" for n in range(99)] + ["src/shop/cart.py", "README.md"])
    assert shown == "src/shop/ cart.py; tests/ (99 files)"
    assert len(layout([f"package_{n}/a.py" for n in range(999)])) <= LAYOUT_CHARS


def test_the_sandbox_that_is_started_ahead_sees_later_changes(quick, monkeypatch):
    async def run_late(shell, command, **options):
        await shell.start()
        quick.write({"late.txt": ""})
        return await run(shell, command, **options)

    run = Shell.run
    monkeypatch.setattr(Shell, "run", run_late)
    monkeypatch.delattr(Workspace, "run")  # which would start a second one
    quick.commit()
    quick.serve([Say("Hello.")])
    assert quick.run(no_check=True).status == "done"
    assert "branch main, ?? late.txt." in quick.requests[0].text
    quick.restart()
    assert quick.survivors() == []


def test_changes_are_named_from_the_folder_where_the_tools_start(quick):
    quick.write({"app/a.txt": "", "b.txt": ""})
    quick.commit()
    quick.write({"app/a.txt": "new", "b.txt": "new"})
    quick.serve([Say("Hello.")])
    quick.project /= "app"
    quick.run(no_check=True)
    assert "branch main, M a.txt." in quick.requests[0].text
