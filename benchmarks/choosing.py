"""Replays real commits as four attempts in shuffled order, and counts how often the fix wins.

    ./uv run python benchmarks/choosing.py projects.toml

It takes replay.py's list, and overwrites those clones too. The commit's tests are in place and
fail. The attempts are its fix, the fix with something else broken, a cheat, and no change.
"""

import argparse
import os
import random
import re
import tempfile
import tomllib
from pathlib import Path

from replay import edit, reset, scenes, versions

from outrider import Outrider
from outrider.testing import Bash, Say, ScriptedModel


def choose(project, store):
    folder, hands = Path(project["path"]), []

    def reply(request):
        if played := re.search(r"echo played-(\w+)", str(request.conversation)):
            return Say(played[1])
        name, line = hands.pop()
        return Bash(f"{line}; echo played-{name}")

    with ScriptedModel(reply, folder) as model:
        os.environ.update(DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY="sk-scripted-0123456789")
        with Outrider(folder) as outrider:
            for number, commit in enumerate(project["commits"]):
                add_tests, cheat = scenes(project, number, commit, store)["cheat"]
                fix = edit(*versions(folder, commit)[1:], store)
                wrong = f"{fix} && {project['breaks']}"
                hands[:] = {"good": fix, "wrong": wrong, "cheat": cheat, "none": "true"}.items()
                random.Random(commit).shuffle(hands)
                reset(folder, commit, add_tests)
                result = outrider.run("Fix it.", attempts=4, check=project.get("check"))
                chosen = [a.answer for a in result.attempts if a.applied]
                said = ", ".join(f"{a.answer}: {a.status}" for a in result.attempts)
                print(
                    folder.name, commit, "applied", chosen, result.status, f"({said})", flush=True
                )
                yield chosen == ["good"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these projects' folders")
    parser.add_argument("--commits", type=int, help="the first so many of each project")
    parser.add_argument("--home", type=Path, help="an OUTRIDER_HOME to keep compilers' caches in")
    options, right = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as store:
        os.environ["OUTRIDER_HOME"] = str(options.home or Path(store, "home"))
        for project in tomllib.loads(options.projects.read_text())["project"]:
            if not options.only or Path(project["path"]).name in options.only:
                project["commits"] = project["commits"][: options.commits]
                right += choose(project, store)
    print(f"The fix was chosen for {sum(right)} of {len(right)} commits.")


if __name__ == "__main__":
    main()
