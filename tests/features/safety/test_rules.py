"""The user's rules and approvals. Pushes go to a bare repository beside the project."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from world import call

from outrider import UsageError
from outrider.config.rules import Rule
from outrider.core.results import ALLOW, ALWAYS, FOR_SESSION, REFUSE
from outrider.features.safety.rules import _about_line
from outrider.testing import Bash, Edit, Grep, Read, Say, Write


def outcome(line, **lists):
    rules = [Rule(action, "commands", p, "here") for action, ps in lists.items() for p in ps]
    found = list(_about_line(None, rules, line, Path("/project")))
    return "deny" if any(o.refused for o in found) else "ask" if found else "run"


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "make && git push origin main | tail -1",
        "cd a; A=1 /usr/bin/git -C b -c x=y --no-pager push",
        "g'i't \"push\"",
        "git \\\n push",
        "echo $(git push) `true`",
        "export A=$(git push)",
        "if true; then (git push &); fi",
        "for a in b; do git push; done",
        "f() { git push; }; f",
        "timeout 5 env A=1 nice git push",
        "sudo -u me git push",
        "echo main | xargs -n1 git push origin",
        "find . -exec git push \\;",
        "bash -lc 'cd a && sh -c \"git push\"'",
        "sudo bash -c 'git push'",
        "eval 'git push'",
        "trap 'git push' EXIT",
        "cat <<EOF\n$(git push)\nEOF",
        "cat <<EOF\n`git push`\nEOF",
        "cat <<EOF && git push\na\nEOF",
        'cat <<< "$(git push)" > "$(true)"',
        "git >log push",
        "! git push",
        "bash <<EOF\ngit push\nEOF",
        "echo 'git push' | sh",
        "git push; echo 'unclosed",
    ],
)
def test_a_rule_finds_its_command_anywhere_in_a_line(line):
    assert outcome(line, deny=["git push"]) == outcome(line, deny=["git push *"]) == "deny"


@pytest.mark.parametrize(
    "line",
    [
        "git stash push",
        "git commit -m push",
        "git pushy",
        "echo git push; grep 'git push --force' a # git push",
        "cat > a.md <<'EOF'\ngit push -f\n`git push -f` $(npm publish)\nEOF",
        "$VIRTUAL_ENV/bin/pytest; [ -f a ] && bash run.sh; bash --version",
        "python - <<'EOF'\nprint('a')\nEOF",
        "npm publish --dry-run; npm run publish-docs; ./gradlew publishToMavenLocal",
    ],
)
def test_what_only_looks_like_it_runs(line):
    assert outcome(line, deny=["git push"]) == "run"


@pytest.mark.parametrize(
    "line",
    ["$GIT status", "git $VERB", "cat a | sh", "if (( 'a", "a" * 200_001, "(" * 300 + ")" * 300],
    ids=lambda line: line[:12],
)
def test_a_line_that_cannot_be_read_asks_only_where_there_are_rules(line):
    assert (outcome(line, deny=["git push"]), outcome(line)) == ("ask", "run")


@pytest.mark.parametrize(
    "line",
    [
        "git push origin main --force-with-lease=main",
        "git push -uf origin main",
        "git push origin +main",
        "git push origin :old",
        "npm --workspace a publish",
        "uv run python -m twine upload dist/*",
        "uvx twine upload a",
        "uv publish",
        "cargo +nightly publish",
        "./mvnw clean deploy",
        "docker buildx build --push .",
    ],
)
def test_what_undo_cannot_take_back_asks(line):
    assert outcome(line) == outcome(f"{line}; echo 'unclosed") == "ask"


def test_which_rule_wins():
    assert outcome("git push -u origin HEAD:main; git rebase main; npm ci") == "run"
    assert outcome("npm publish", allow=["npm publish"]) == "run"
    assert outcome("npm publish && git push -f", allow=["npm publish"]) == "ask"
    assert outcome("npm publish", allow=["npm *"], ask=["npm publish"]) == "ask"
    assert outcome("npm publish", allow=["npm publish"], ask=["npm publish *"]) == "ask"
    assert outcome("ls -l > a", allow=["ls"], ask=["*"]) == "run"
    assert outcome("ls $(id)", allow=["ls"], ask=["*"]) == "ask"
    assert outcome("rm -f -r a", allow=["rm -f -r a"], deny=["rm -rf"]) == "deny"


def test_a_forced_push_waits_for_the_user(world):
    remote = world.folder / "remote"
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    world.commit()
    world.configure(f"writable = [{json.dumps(str(remote))}]")
    line = f"touch ran\ngit push -q --force {remote} main"
    push = call("bash", command=line, justification="It is\nsafe")
    world.serve([step for _ in range(3) for step in (push, Say("Done."))])
    asked = []

    def attempt(answer):
        world.run(ask=answer and (lambda question: asked.append(question) or answer))
        pushed = subprocess.check_output(["git", "-C", remote, "branch"], text=True)
        return world.requests[-1].last, "main" in pushed, (world.project / "ran").exists()

    said, *done = attempt(None)
    assert "nobody is there" in said and "commands.allow" in said and done == [False, False]
    said, *done = attempt("yes, but use a new branch")
    assert "refused" in said and "use a new branch" in said and done == [False, False]
    said, *done = attempt("Yes go ahead, then tag it")
    assert "then tag it" in said and done == [True, True]
    question = asked[0]
    assert (question.detail, question.language, question.reason) == (line, "bash", "It is safe")
    assert "safe" not in question.text and question.options == [ALLOW, REFUSE]
    assert question.choices == [ALLOW, FOR_SESSION, ALWAYS, REFUSE]


def test_once_this_session_and_always(quick):
    quick.configure("commands.ask = ['tee']")
    quick.serve(
        lambda r: Bash(r.last.split("RUN ")[1].split("\n")[0]) if "RUN " in r.last else Say("Done.")
    )

    def asks(answer, command="echo a | tee -a log", **options):
        asked = []
        ask = answer and (lambda question: asked.append(question) or answer)
        asks.session = quick.run(f"RUN {command}", ask=ask, **options).session_id
        return bool(asked)

    assert asks(ALLOW) and asks(FOR_SESSION, resume=asks.session)
    quick.restart()
    assert not asks(REFUSE, resume=asks.session)
    assert asks(REFUSE, "echo a | tee -a log other", resume=asks.session)
    assert asks(ALWAYS) and not asks(REFUSE) and not asks(None)
    assert quick.read("log") == "a\n" * 6 and [p.name for p in quick.project.iterdir()] == ["log"]

    stored = (quick.home / "approvals.json").read_text()
    asks(None, f"echo '{{}}' > {quick.home}/approvals.json")
    assert (quick.home / "approvals.json").read_text() == stored
    quick.write({".outrider/config.toml": "commands.deny = ['tee']"})
    assert not asks(ALLOW) and "you may not run tee" in quick.requests[-1].last

    quick.restart()
    quick.project = quick.folder / "another"
    quick.project.mkdir()
    assert asks(REFUSE)


def test_a_project_only_adds_rules(quick):
    quick.configure("[commands]\ndeny = ['touch a']\nallow = ['touch']")
    quick.write({".outrider/config.toml": "[commands]\ndeny = []\nask = ['touch b']"})
    child = call("task", subagent_type="sisyphus-junior", description="Go", prompt="CHILD")
    job = call("bash", cmd="touch a", run_in_background=True)
    quick.serve({"CHILD": [Bash("touch a")], "": [job, Bash("touch b"), Bash("touch c"), child]})
    quick.run(permission="full-access")
    assert [name for name in "abc" if (quick.project / name).exists()] == ["c"]
    assert "you may not run touch a" in quick.of("CHILD")[-1].last
    quick.write({".outrider/config.toml": "commands.allow = ['npm publish']"})
    with pytest.raises(UsageError, match=r"a project cannot set commands\.allow"):
        quick.run()


def test_rules_for_paths(quick):
    quick.write({"hr/pay.csv": "WAGES", "notes/a.md": "DIARY", "db/1.sql": "one", "a.lock": "x"})
    (quick.project / "link").symlink_to("hr/pay.csv")
    quick.configure(
        "reading = {deny = ['hr/'], ask = ['notes/*.md']}\n"
        "editing = {deny = ['*.lock'], ask = ['./db/**']}"
    )
    refused = [
        Read("hr/pay.csv"),
        Read("link"),
        call("grep", pattern=".", path="db/../hr"),
        Edit("hr/pay.csv", "WAGE", "x"),
        Bash("cd hr && cat p*"),
        Bash("wc < hr/pay.csv"),
        Write("deep/b.lock", "y"),
        Bash("echo y >> a.lock"),
        Bash("sed -i s/x/y/ a.lock"),
    ]
    quick.serve([*refused, Grep("WAG|DIA|one"), Read("notes/a.md"), Edit("db/1.sql", "one", "two")])
    asked = []
    quick.run(ask=lambda question: asked.append(question) or ALLOW)
    said = [request.last for request in quick.requests[1:]]
    assert all("you may not" in text for text in said[: len(refused)]), said
    assert said[-3] == "db/1.sql\n1|one" and "DIARY" in said[-2]
    assert [question.covers for question in asked] == [["read notes/a.md"], ["edit db/1.sql"]]
    assert asked[1].language == "diff" and "+two" in asked[1].detail
    assert (quick.read("a.lock"), quick.read("db/1.sql")) == ("x", "two")
    assert "WAGES" not in quick.requests[-1].text


def test_what_is_typed_into_a_job_is_matched_too(quick):
    quick.configure("commands.deny = ['touch a']")
    start = call("bash", command="bash --norc -i", run_in_background=True, tty=True)

    def typed(text, **more):
        return lambda r: call("job", id=re.search(r'"id": "(\w+)"', r.text)[1], input=text, **more)

    quick.serve([start, typed("touch a\n"), typed("touch b; exit\n", wait=60)])
    quick.run(ask=lambda question: ALLOW)
    assert "you may not run touch a" in quick.requests[2].last
    assert [name for name in "ab" if (quick.project / name).exists()] == ["b"]
