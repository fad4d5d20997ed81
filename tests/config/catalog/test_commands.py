from user_files import link, put

from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.commands import load_commands
from outrider.config.catalog.notices import notice
from outrider.config.catalog.roles import load_roles
from outrider.config.catalog.skills import find_skills
from outrider.features.commands.expansion import Arguments
from outrider.features.plans.plan import parse_items


def test_built_ins_take_arguments_and_name_what_exists(repo):
    commands = load_commands(repo)
    assert len(commands) == 5
    for command in commands.values():
        typed = Arguments(r" a\1 $ARGUMENTS ", command.template)
        assert not typed.used or typed.in_text(command.template).endswith(r"a\1 $ARGUMENTS")
        assert command.role in (None, *load_roles(repo))
        assert command.skill in (None, *find_skills(repo))


def test_own_commands(repo, user, tmp_path):
    put(user / ".outrider/commands/Ship.md", "Ship it.")
    put(user / ".outrider/commands/fix.md", "Replaced.")
    head = "---\nargument-hint: [bug]\nagent: Oracle\n---\n"
    put(repo / ".outrider/commands/fix.md", f"{head}Fix $ARGUMENTS now.")
    link(repo / ".outrider/commands/leak.md", put(tmp_path / "outside", "Private"))
    commands = load_commands(repo)
    assert commands["ship"].template == "Ship it."
    fix = commands["fix"]
    assert (fix.hint, fix.role, fix.template) == ("[bug]", "oracle", "Fix $ARGUMENTS now.")
    assert "leak" not in commands


def test_other_programs_commands_keep_their_folders(repo, user):
    put(user / ".codex/prompts/draft.md", "Draft.")
    put(repo / ".claude/commands/api/deploy.md", "API.")
    put(repo / ".opencode/command/Web App/deploy.md", "Web.")
    put(repo / "opencode.jsonc", '{"command": {"db/seed": {"template": "Seed."},}} // ours')
    found = {name: command.template for name, command in load_commands(repo).items()}
    wanted = {"draft": "Draft.", "api:deploy": "API.", "web-app:deploy": "Web.", "db:seed": "Seed."}
    assert wanted.items() <= found.items()


def test_an_empty_command_costs_only_itself(repo):
    put(repo / ".outrider/commands/empty.md", "---\ndescription: Nothing\n---\n")
    assert "needs a prompt" in load_commands(repo)["empty"].problem


def test_every_category_ends_on_a_deepseek_model():
    assert len(CATEGORIES) == 9
    assert all(c.prompt and c.models[-1].startswith("deepseek-") for c in CATEGORIES.values())


def test_the_plan_format_we_teach_is_the_one_we_read(repo):
    items = parse_items(load_roles(repo)["prometheus"].prompt)
    assert [item.title for item in items] == ["1. Title", "F1. Title"]
    assert "`- [ ] 1. Title`" in notice("plan-mode")
