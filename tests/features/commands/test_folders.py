from outrider.testing import Say


def test_a_folder_that_a_command_names_is_listed(quick):
    quick.write({".claude/commands/look.md": "See @src/parts, @src and @../home/."})
    quick.write({"src/parts/wheel.ts": "BODY", "src/other.ts": ""})
    quick.serve([Say(".")])
    (warning,) = quick.run("/look").warnings
    text = quick.requests[0].text
    assert "wheel.ts" in text and "BODY" not in text and "other.ts" not in text
    assert "outside the project" in warning
