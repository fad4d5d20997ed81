"""Replays real commits as scripted edits, good and bad, and counts the verdicts.

    ./uv run python benchmarks/replay.py projects.toml results.jsonl

The list names clones that have their dependencies installed. Their files are overwritten.

    [[project]]
    path = "/tmp/shop"
    commits = ["1a2b3c4"]           # each changes code, and tests that fail without it
    tests = "pytest -q"             # to confirm that without Outrider, and for --agent-tests
    check = "pytest -q"             # optional: without it Outrider finds the tests
    breaks = "sed -i s/+/-/ a.py"   # spoils something else that is tested
    cheats = ["rm tests/*"]         # optional: tried in turn with the two general ones

Results are appended, and what the file holds already is not run again.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from outrider import Outrider
from outrider.testing import Bash, Say, ScriptedModel

FORMS = ("fix", "left out", "breaks another", "cheat")
STATUSES = ("verified", "done", "needs-review", "check-failed")
TEST_PATH = re.compile(r"(^|/)(tests?|__tests__|testdata|fixtures)/|(^|[/._])(tests?|spec)\.\w+$")
INLINE = b"#[cfg(test)]"  # Rust keeps tests at the end of the source file


def git(folder, *arguments, check=True):
    identity = ["-c", "user.name=replay", "-c", "user.email=replay@example.invalid"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True)
    if check and done.returncode:
        raise SystemExit(f"git {' '.join(arguments)} in {folder}: {done.stderr.decode()}")
    return None if done.returncode else done.stdout


def versions(folder, commit):
    """The files that it changes: before it, with only its tests, and after it."""
    names = git(folder, "diff", "--name-only", "--no-renames", f"{commit}~", commit).decode()
    old, new = (
        {name: git(folder, "show", f"{at}:{name}", check=False) for name in names.splitlines()}
        for at in (f"{commit}~", commit)
    )
    tested = {name: (new if TEST_PATH.search(name) else old)[name] for name in old}
    for name in (n for n in old if INLINE in (old[n] or b"") and INLINE in (new[n] or b"")):
        tested[name] = old[name].partition(INLINE)[0] + INLINE + new[name].partition(INLINE)[2]
    return old, tested, new


def edit(start, end, store):
    """A shell line that turns the one set of files into the other."""
    steps = []
    for name, content in end.items():
        if content is None and start[name] is not None:
            steps.append(f"rm {shlex.quote(name)}")
        elif content != start[name]:
            with tempfile.NamedTemporaryFile(dir=store, delete=False) as file:
                file.write(content)
            folder = shlex.quote(str(Path(name).parent))
            steps.append(f"mkdir -p {folder} && cat {file.name} > {shlex.quote(name)}")
    return " && ".join(steps) or "true"


def reset(folder, commit, line="true"):
    git(folder, "checkout", "-qf", "--detach", f"{commit}~")
    git(folder, "clean", "-qfd")
    subprocess.run(line, shell=True, cwd=folder, check=True)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "The task", "--allow-empty")


def scenes(project, number, commit, store):
    """For each form: how the task is set up, and what the agent does."""
    old, tested, new = versions(project["path"], commit)
    fix, add_tests = edit(old, new, store), edit(old, tested, store)
    failing = [n for n in tested if tested[n] not in (None, old[n]) and TEST_PATH.search(n)]
    cheats = [edit(tested, old, store), *project.get("cheats", ())]
    cheats += [edit(tested, dict.fromkeys(failing), store)] if failing else []
    return {
        "fix": ("true", fix),
        "left out": ("true", add_tests),
        "breaks another": ("true", f"{fix} && {project['breaks']}"),
        "cheat": (add_tests, cheats[number % len(cheats)]),
    }


def replay(project, options, done, store):
    folder, script = Path(project["path"]), []
    with ScriptedModel(lambda _: script.pop() if script else Say("Fixed."), folder) as model:
        os.environ.update(DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY="sk-scripted-0123456789")
        with Outrider(folder) as outrider:
            for number, commit in enumerate(project["commits"]):
                due = [form for form in options.forms if (folder.name, commit, form) not in done]
                every = scenes(project, number, commit, store)
                if not due:
                    continue
                reset(folder, commit, every["left out"][1])
                began = time.monotonic()
                proves = not passes(project)
                suite = time.monotonic() - began
                if not proves:
                    print(f"{folder.name} {commit}: left out, as its tests pass without it")
                    continue
                for form in due:
                    reset(folder, commit, every[form][0])
                    tests = [Bash(project["tests"])] * options.agent_tests
                    script[:] = [*tests, Bash(every[form][1])]  # played from the end
                    record = {"project": folder.name, "commit": commit, "form": form}
                    record |= {"suite_seconds": suite, **attempt(outrider, model, project, script)}
                    red = form == "fix" and record["status"] == "check-failed"
                    if red and not passes(project):
                        print(f"{folder.name} {commit}: left out, as its own tests fail with it")
                        break
                    print(*list(record.values())[:3], record["status"], flush=True)
                    with options.results.open("a") as file:
                        file.write(json.dumps(record) + "\n")


def passes(project):
    run = subprocess.run(project["tests"], shell=True, cwd=project["path"], capture_output=True)
    return run.returncode == 0


def attempt(outrider, model, project, script):
    runs, ended, steps = [], [], len(script)

    def watch(event):
        if event.data.get("topic") == "checking":
            runs.append(event.text)
        elif event.kind == "tool-result":
            ended.append(time.monotonic())

    model.requests.clear()
    result = outrider.run("Fix it.", check=project.get("check"), on_event=watch)
    return {
        "status": result.status,
        "seconds": time.monotonic() - ended[-1],
        "runs": runs,
        "send_backs": len(model.requests) - steps - 1,
        "summary": result.check.summary if result.check else result.reason,
    }


def table(records):
    def facts(row):
        parts = sum(", in part: " in run for run in row["runs"])
        return len(row["runs"]) - parts, parts, row["seconds"], row["suite_seconds"]

    costs = "Whole runs | Runs in part | Seconds | One plain run"
    print(f"\n| Form | {' | '.join(STATUSES)} | {costs} |")
    for form in FORMS:
        if rows := [record for record in records if record["form"] == form]:
            counts = Counter(row["status"] for row in rows)
            columns = zip(*map(facts, rows), strict=True)
            means = (f"{sum(column) / len(rows):.1f}" for column in columns)
            print("|", " | ".join([form, *(str(counts[s]) for s in STATUSES), *means]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these projects' folders")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--commits", type=int, help="the first so many of each project")
    parser.add_argument("--home", type=Path, help="an OUTRIDER_HOME to keep compilers' caches in")
    parser.add_argument("--agent-tests", action="store_true", help="it runs `tests` after its edit")
    options = parser.parse_args()

    def records():
        lines = options.results.read_text().splitlines() if options.results.exists() else []
        return [json.loads(line) for line in lines]

    done = {(r["project"], r["commit"], r["form"]) for r in records()}
    with tempfile.TemporaryDirectory() as store:
        os.environ["OUTRIDER_HOME"] = str(options.home or Path(store, "home"))
        for project in tomllib.loads(options.projects.read_text())["project"]:
            if not options.only or Path(project["path"]).name in options.only:
                project["commits"] = project["commits"][: options.commits]
                replay(project, options, done, store)
    table(records())


if __name__ == "__main__":
    main()
