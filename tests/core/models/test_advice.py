"""A next step names a flag only where there are flags."""

from world import call

from outrider.testing import Say, Write


def test_leaving_the_sandbox_with_nobody_there(quick):
    leave = call("bash", command="true", sandbox_permissions="full-access", justification="Why")
    quick.serve([leave, Say("Stayed."), leave, Say("Stayed.")])
    quick.run()
    assert 'set permission = "full-access" in config.toml' in quick.requests[-1].last
    quick.cli("run", "Again.")
    assert "rerun with --permission full-access" in quick.requests[-1].last


def test_a_project_without_tests(quick):
    quick.serve([Write("a.txt", "a"), Say("Wrote it.")])
    quick.run()
    (notice,) = (event.text for event in quick.events if event.text.startswith("Not checked"))
    assert "`check` setting" in notice and "--" not in notice
