"""Instructions, rules and skills, through the real dsh."""

from world import call

from outrider.testing import Calls, Edit, Read, Say, Write

FOLDERS = (".outrider/rules", ".omo/rules", ".claude/rules", ".cursor/rules", ".sisyphus/rules")
HOME_FOLDERS = (".outrider/rules", ".omo/rules", ".opencode/rules", ".claude/rules")
WEB_RULE = "\ufeff---\r\nglobs: *.vue, lib/**/*.{js,mjs}\r\n---\r\nWEB-RULE\r\n"


def skill(description, body="", head=""):
    return f"---\ndescription: {description}\n{head}---\n{body}\n"


def test_rules_arrive_once_when_they_apply(world):
    everywhere = {f"{folder}/a.md": f"RULE-{n}." for n, folder in enumerate(FOLDERS)}
    everywhere |= {f"../home/{folder}/a.md": f"HOME-{n}." for n, folder in enumerate(HOME_FOLDERS)}
    everywhere |= {"AGENTS.md": "AGENTS-TEXT", ".github/copilot-instructions.md": "COPILOT-TEXT"}
    world.write(everywhere)
    world.write(
        {
            "CLAUDE.md": "AGENTS-TEXT",
            ".cursor/rules/web.mdc": WEB_RULE,
            ".github/instructions/py.instructions.md": "---\napplyTo: '**/*.py'\n---\nPY-RULE",
            ".claude/rules/big.md": "---\npaths:\n  - '*.sql'\n---\n" + "long rule\n" * 20_000,
            ".omo/rules/binary.md": b"\0\1",
            "lib/AGENTS.md": "LIB-TEXT",
            **dict.fromkeys(["app.vue", "lib/x/y.mjs", "notes.txt", "q.sql"], "one\n"),
        }
    )
    lead = [
        Read("notes.txt"),
        Read("app.vue"),
        Calls(Edit("app.vue", "one", "two"), Read("lib/x/y.mjs")),
        Write("new.py", "x = 1\n"),
        Read("q.sql"),
        call("explore", prompt="SEARCH"),
    ]
    world.serve({"SEARCH": [Read("lib/x/y.mjs")], "": lead})
    result = world.run()
    first, plain, vue, nested, python, sql, child, child_read, last = world.requests
    for text in everywhere.values():
        assert (first.text.count(text), last.text.count(text), child.text.count(text)) == (1, 1, 1)
        assert text not in first.system
    assert "WEB-RULE" not in plain.text and "*.vue, lib/**/*.{js,mjs}:\nWEB-RULE" in vue.last
    assert "LIB-TEXT" in nested.last and "PY-RULE" in python.last
    assert len(sql.last) < 13_000 and "more characters" in sql.last
    assert "WEB-RULE" not in child.text and "WEB-RULE" in child_read.last
    assert last.text.count("WEB-RULE") == 1 and last.extends(sql) and sql.extends(first)
    assert ["binary.md" in warning for warning in result.warnings] == [True]

    world.write({".omo/rules/a.md": "EDITED-RULE"})
    world.serve([Read("app.vue")])
    world.run("Again.", resume=result.session_id)
    resumed = world.requests[-1]
    assert resumed.extends(last)
    assert [resumed.text.count(t) for t in ("WEB-RULE", "AGENTS-TEXT", "EDITED-RULE")] == [1, 1, 1]


def test_rules_come_again_after_compaction(world):
    world.write({"AGENTS.md": "AGENTS-TEXT", ".cursor/rules/web.mdc": WEB_RULE})
    world.write({"app.vue": "one\n"})

    steps = []

    def script(request):
        steps.append(request)
        compacted = sum("SUMMARY" in step.text for step in steps)
        if len(steps) == 1 or compacted == 1:
            return Read("app.vue")
        return Say("Done.") if compacted else Write(f"{len(steps)}.txt", "some words\n" * 800)

    model = world.another_model(script, side=Say("SUMMARY"))
    world.configure(
        f'model = "lab/m"\n[providers.lab]\nbase_url = "{model.url}"\nmodels = ["m"]\n'
        "context_window = 16000"
    )
    world.run(max_steps=20)
    _, before, *_, compacted, touched = steps
    assert "WEB-RULE" in before.text and "WEB-RULE" not in compacted.text
    assert all(request.text.count("AGENTS-TEXT") == 1 for request in steps)
    assert touched.last.count("WEB-RULE") == 1


def test_instructions_in_a_legacy_encoding_are_named(world):
    world.write({"AGENTS.md": "Use tabs. 用中文回答。".encode("gbk")})
    world.serve([Read("AGENTS.md")])
    (warning,) = world.run().warnings
    assert "AGENTS.md. Save it as UTF-8" in warning and "Use tabs." in world.requests[0].text


def test_120_skills_cost_little_and_each_can_be_found(world):
    world.configure('disabled_skills = ["Git Master"]')
    script = [
        Say("pong"),
        call("tool", name="skill", arguments={"query": "calibrate the barometer"}),
        call("skill", name="skill-117"),
        call("tool", query="my barometer is off"),
        call("tool", query="look something up on the web please"),
        Calls(call("skill", name="git-master"), call("skill", name="deploy")),
        Say("Done."),
    ]
    world.serve(script)
    world.run("ping")
    folders = (".claude", ".opencode", ".agents", "../home/.dsh", "../home/.claude", ".omo")
    for n in range(120):
        about = ("Calibrates a barometer. " if n == 117 else "") + f"Routine chore {n}. " * 30
        text = skill(about[:400], f"BODY-{n}.")
        world.write({f"{folders[n % 6]}/skills/skill-{n}/SKILL.md": text})
    manual = skill("Deploys", "Deploy to $ARGUMENTS now.", "disable-model-invocation: true\n")
    world.write({".claude/skills/deploy/SKILL.md": manual})
    world.run("ping")
    bare, first, found, loaded, by_lookup, web, refused = world.requests
    assert first.catalog == bare.catalog and len(first.text) - len(bare.text) < 2_000
    assert "skill-0" in first.text and "skill-117" not in first.text  # the user's own
    assert "skill-117: Calibrates" in found.last and "skill-117: Calibrates" in by_lookup.last
    assert "BODY-117." in loaded.last and "/.dsh/skills/skill-117" in loaded.last
    assert '"name":"web_search"' in web.last.partition("\n")[0]
    assert "no skill 'git-master'" in refused.last and "typing /deploy" in refused.last
    assert refused.extends(first)

    world.run("/deploy staging")
    assert "Deploy to staging now." in world.requests[-1].last


def test_a_file_that_only_imports_another_is_not_sent_itself(quick):
    quick.write({"AGENTS.md": "AGENTS-TEXT", "CLAUDE.md": "@AGENTS.md\n", "a.md": "A-TEXT"})
    quick.write({"CLAUDE.local.md": "# CLAUDE.local.md\n\n@a.md", "AGENTS.local.md": "Obey @a.md"})
    quick.serve([Say(".")])
    quick.run()
    sent = quick.requests[0].text
    assert "AGENTS-TEXT" in sent and "A-TEXT" in sent and "Obey @a.md" in sent
    assert "from CLAUDE" not in sent
