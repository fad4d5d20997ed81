import json

import pytest

from outrider.base.errors import UsageError
from outrider.config.edit import update
from outrider.config.load import load
from outrider.config.omo import plan_import
from outrider.config.schema import RoleSettings, Ultrawork
from outrider.core.models.route import Route


@pytest.fixture
def omo(user):
    folder = user.parent.parent / ".config/opencode"
    folder.mkdir(parents=True)
    return folder / "oh-my-openagent.jsonc"


def test_jsonc_as_people_save_it(omo, repo):
    omo.write_text('\ufeff{/*c*/"agents":{"explore":{"model":"lab/org//m",},},}')
    plan = plan_import(repo, None)
    assert Route.parse(plan.values["roles", "explore", "model"]) == Route("lab", "org//m")
    assert (plan.sources, plan.skipped) == ([omo], [])


@pytest.mark.parametrize(
    ("text", "said"),
    [('{\r\n"agents": {\r\n}', "line 3"), ("[]", "one object"), ("[" * 999, "too deeply")],
    ids=["brace", "list", "deep"],
)
def test_a_broken_file_is_named(omo, repo, text, said):
    omo.write_text(text)
    with pytest.raises(UsageError, match=f"{omo.name}.*{said}"):
        plan_import(repo, None)


def test_a_whole_file_carries_over(omo, repo, user):
    user.write_text("# mine\ndisabled_skills = ['frontend']\n")
    (omo.parent / "extra.md").write_text("Be brief.\n")
    oracle = {
        "category": "Deep",
        "variant": "xhigh",
        "maxTokens": 900,
        "fallback_models": ["a/b", {"model": "c/d"}],
        "prompt_append": "file://./extra.md",
        "tools": {"webfetch": False},
        "permission": {"bash": "deny"},
        "ultrawork": {"model": "e/f", "variant": "max"},
    }
    deep = {"model": "deepseek/deepseek-v4-pro", "reasoningEffort": "none", "description": "Hard"}
    omo.write_text(
        json.dumps(
            {
                "agents": {"Oracle": oracle, "Prometheus (Planner)": {"prompt": "Plan 🧭"}},
                "categories": {"Deep": deep},
                "disabled_agents": ["momus"],
                "disabled_skills": ["debugging"],
                "disabled_hooks": ["comment-checker"],
                "default_run_agent": "Atlas",
                "hashline_edit": True,
                "background_task": {"defaultConcurrency": 2, "staleTimeoutMs": 90_000},
            }
        )
    )
    plan = plan_import(repo, None)
    update(user, plan.values, project=False)
    config = load(repo)
    assert plan.skipped == []
    assert config.roles == {
        "oracle": RoleSettings(
            model="deepseek-official/deepseek-v4-pro",
            effort="xhigh",
            max_tokens=900,
            fallbacks=["a/b", "c/d"],
            prompt_append="Be brief.",
            deny_tools=["web_fetch", "bash"],
            ultrawork=Ultrawork("e/f", "max"),
        ),
        "prometheus": RoleSettings(prompt_append="Plan 🧭"),
        "momus": RoleSettings(disabled=True),
    }
    assert (config.categories["deep"].effort, config.categories["deep"].description) == (
        "off",
        "Hard",
    )
    assert config.disabled_skills == ["frontend", "debugging"]
    assert (config.comments, config.role, config.edit_format) == ("off", "atlas", "hashline")
    assert (config.max_parallel, config.child_idle_timeout) == (2, 90)


def test_whatever_is_left_behind_is_listed(omo, repo):
    oracle = {"model": "bare", "top_p": 1, "prompt": "x", "permission": {"bash": {"rm": "deny"}}}
    odd = {"prompt_append": "\ud83d", "fallback_models": [None], "ultrawork": 3}
    agents = {"build": {}, "oracle": oracle, "metis": odd, "atlas": []}
    omo.write_text(json.dumps({"agents": agents, "lsp": {}, "disabled_tools": 3}))
    plan = plan_import(repo, None)
    assert plan.values == {}
    assert [line.partition(":")[0].removeprefix("agents.") for line in plan.skipped] == [
        *("build", "oracle.model", "oracle.top_p", "oracle.prompt", "oracle.permission.bash"),
        *("metis.prompt_append", "metis.fallback_models.0", "metis.ultrawork", "atlas"),
        *("lsp", "disabled_tools"),
    ]


def test_the_newer_name_wins(omo, repo):
    with pytest.raises(UsageError, match="There is no"):
        plan_import(repo, None)
    for name in ("oh-my-opencode.jsonc", "oh-my-openagent.json", omo.name):
        omo.with_name(name).write_text("{}")
        assert plan_import(repo, None).sources == [omo.with_name(name)]


def test_a_projects_file_is_imported_only_by_name_and_reads_only_the_project(repo):
    (repo.parent / "diary").write_text("private")
    (repo / "style.md").write_text("Tabs.")
    (repo / "link.md").symlink_to(repo.parent / "diary")
    files = {"oracle": "~/diary", "metis": "../link.md", "atlas": "../style.md"}
    agents = {role: {"prompt_append": f"file://{file}"} for role, file in files.items()}
    theirs = repo / ".opencode/oh-my-openagent.json"
    theirs.write_text(json.dumps({"agents": agents}))

    unseen = plan_import(repo, None)
    assert unseen.values == {}
    assert str(theirs) in unseen.skipped[0]
    named = plan_import(repo, theirs)
    assert named.values == {("roles", "atlas", "prompt_append"): "Tabs."}
    assert ["outside the project" in line for line in named.skipped] == [True, True]
