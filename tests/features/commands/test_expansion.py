import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import call

from outrider.base.errors import UsageError
from outrider.config.catalog.modes import load_modes
from outrider.core.assembly import features_of
from outrider.features.commands.expansion import Arguments
from outrider.features.commands.templates import OWN, Commands
from outrider.testing import Say


@pytest.mark.parametrize(
    ("template", "typed", "text"),
    [
        ("$1 to $2 for $10 or $1.50; $3", '"a b" $1', "a b to $1 for $10 or $1.50; $3"),
        ("$0 then $1 and $ARGUMENTS[0]", "a b", "a then b and a"),
        (r"\$1 is $1, $issue in $branch.", "7", "$1 is 7, 7 in ."),
    ],
)
def test_arguments(template, typed, text):
    assert Arguments(typed, template, ["issue", "branch"]).in_text(template) == text


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("a '\"$`();\\", min_size=1))
def test_what_the_user_typed_stays_text_in_a_shell_command(typed):
    arguments = Arguments(typed, "")
    for quote in "\"'":
        line = arguments.in_shell(f"printf %s {quote}<$ARGUMENTS>{quote}")
        assert subprocess.check_output(["bash", "-c", line], text=True) == f"<{typed.strip()}>"
    assert shlex.split(arguments.in_shell("$ARGUMENTS")) == arguments.words


def test_commands_and_files_are_expanded_in_the_sandbox(world):
    outside = world.folder / "outside"
    outside.write_text("PRIVATE")
    lines = ["Count: !`echo a b | awk '{print $2}'` for $1", "!`echo $ARGUMENTS > made`"]
    lines += [f"!`echo x > {outside}`", "!`curl --version`", f"@$1 @.env @{outside}"]
    files = {".claude/commands/git/commit.md": "\n".join(lines), ".env": "A=PRIVATE"}
    world.write(files | {"notes.txt": "NOTES @.env !`touch never`"})
    world.configure('[commands]\ndeny = ["curl"]')
    world.serve([Say(".")])
    result = world.run("/git:commit notes.txt !`touch never`")
    text = world.requests[0].text
    assert "Count: b for notes.txt" in text and "NOTES" in text and "may not run curl" in text
    assert "PRIVATE" not in text and outside.read_text() == "PRIVATE" and len(result.warnings) == 2
    assert result.files_changed == ["made"] and world.read("made") == "notes.txt !`touch never`\n"


def test_names(quick):
    names = ["api/deploy", "web/deploy", "git/commit", "plan"]
    quick.write({f".claude/commands/{name}.md": f"BODY {name}" for name in names})
    quick.serve([])
    typed = {"/api:deploy": 0, "/web/deploy now": 1, "/commit": 2, "/my:plan": 3}
    for line, number in typed.items():
        quick.run(line)
        assert f"BODY {names[number]}" in quick.requests[-1].text
    for line in ("/deploy", "/api:gone"):
        with pytest.raises(UsageError, match="no command"):
            quick.run(line)
    quick.run("/var/log/app.log is full")
    assert len(quick.requests) == 5

    quick.write({".opencode/command/ask.md": "---\nagent: oracle\n---\nAdvise."})
    quick.run("/ask")
    assert "subagent_type oracle.\nAdvise." in quick.requests[-1].text


def test_a_skill_that_the_model_loads_is_expanded(quick):
    body = "---\ndescription: Ships\n---\nIn !`basename ${CLAUDE_SKILL_DIR}`, for $ARGUMENTS."
    quick.write({".claude/skills/ship/SKILL.md": body})
    quick.serve([call("skill", name="ship")])
    quick.run()
    assert "In ship, for $ARGUMENTS." in quick.requests[1].last


def test_the_inventory_knows_every_command_of_ours():
    kinds = {kind for mode in load_modes().values() for kind in features_of(mode)} - {Commands}
    assert {c.name for kind in kinds for c in object.__new__(kind).commands()} <= OWN
