import pytest
from user_files import link, put

from outrider.base.errors import UsageError
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.commands import load_commands
from outrider.config.catalog.notices import notice
from outrider.config.catalog.roles import load_roles
from outrider.config.catalog.skills import find_skills
from outrider.features.plans.plan import parse_items


def test_built_ins_take_arguments_and_name_what_exists(repo):
    commands = load_commands(repo)
    assert len(commands) == 5
    for command in commands.values():
        assert command.render(r" a\1 $ARGUMENTS ").endswith("\n\n" + r"a\1 $ARGUMENTS")
        assert "$ARGUMENTS" not in command.render("")
        assert command.role in (None, *load_roles(repo))
        assert command.skill in (None, *find_skills(repo))


def test_own_commands(repo, user, tmp_path):
    put(user / ".outrider/commands/Ship.md", "Ship it.")
    put(user / ".outrider/commands/fix.md", "Replaced.")
    head = "---\nargument-hint: [bug]\nagent: Oracle\n---\n"
    put(repo / ".outrider/commands/fix.md", f"{head}Fix $ARGUMENTS now.")
    link(repo / ".outrider/commands/leak.md", put(tmp_path / "outside", "Private"))
    commands = load_commands(repo)
    assert commands["ship"].render("today") == "Ship it.\n\ntoday"
    fix = commands["fix"]
    assert (fix.hint, fix.role, fix.render("it")) == ("[bug]", "oracle", "Fix it now.")
    assert "leak" not in commands


def test_other_programs_commands_and_numbered_arguments(repo, user):
    put(user / ".claude/commands/move.md", "Move $1 to $2 for $10 or $1.50; awk's $3 stays.")
    put(repo / ".opencode/command/test.md", "Test it.")
    commands = load_commands(repo)
    moved = commands["move"].render('"a b" $1')
    assert moved == "Move a b to $1 for $10 or $1.50; awk's $3 stays."
    assert commands["test"].render("") == "Test it."


def test_an_empty_command_is_refused_only_when_used(repo):
    put(repo / ".outrider/commands/empty.md", "---\ndescription: Nothing\n---\n")
    command = load_commands(repo)["empty"]
    with pytest.raises(UsageError, match=r"empty\.md.*needs a prompt"):
        command.render("")


def test_every_category_ends_on_a_deepseek_model():
    assert len(CATEGORIES) == 9
    assert all(c.prompt and c.models[-1].startswith("deepseek-") for c in CATEGORIES.values())


def test_the_plan_format_we_teach_is_the_one_we_read(repo):
    items = parse_items(load_roles(repo)["prometheus"].prompt)
    assert [item.title for item in items] == ["1. Title", "F1. Title"]
    assert "`- [ ] 1. Title`" in notice("plan-mode")
