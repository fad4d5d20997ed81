import asyncio
import gzip
import json
from importlib.resources import files

import pyarrow.parquet
import pytest

from outrider.base.errors import UsageError
from outrider.bench import swebench
from outrider.bench.experiment import load
from outrider.bench.tasks import entry_point
from outrider.bench.workspace import TaskFolder

HUMAN_EVAL = files("human_eval") / "data/HumanEval.jsonl.gz"


def passes(task, solution, folder):
    async def score():
        space = TaskFolder(task, folder / "agent", lambda: False)
        await space.lay_out()
        await space.remember()
        (space.work / "solution.py").write_text(solution)
        return await TaskFolder(task, folder / "score", lambda: False).score(
            await space.changes(), 60
        )

    return asyncio.run(score())[0]


def test_human_eval_passes_its_own_solution_and_fails_the_stub(lab):
    source = {"kind": "HumanEval", "file": str(HUMAN_EVAL)}
    tasks = load(lab.experiment(arms={"a": {}}, tasks=[source])).tasks
    row = json.loads(gzip.decompress(HUMAN_EVAL.read_bytes()).splitlines()[32])  # uses a helper
    assert len(tasks) == 164
    assert passes(tasks[32], row["prompt"] + row["canonical_solution"], lab.folder / "good")
    assert not passes(tasks[32], row["prompt"], lab.folder / "stub")


def test_a_dataset_in_parquet(lab):
    row = {"task_id": 7, "text": "Double it.", "test_list": ["assert double(1) == 2"]}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), lab.folder / "m.parquet")
    source = {"kind": "mbpp", "file": "m.parquet"}
    (task,) = load(lab.experiment(arms={"a": {}}, tasks=[source])).tasks
    assert task.id == "Mbpp/7" and "`double`" in task.prompt


def test_sanitized_mbpp_as_windows_saves_it(lab):
    test = "assert math.isclose(area(1), 3.14, rel_tol=0.01)"
    rows = [
        {
            "task_id": n,
            "prompt": "Find an area.",
            "test_imports": ["import math"],
            "test_list": [test],
        }
        for n in (2, 3, 4)
    ]
    (lab.folder / "m.json").write_text(json.dumps(rows, indent=1), "utf-8-sig", newline="\r\n")
    source = {"kind": "mbpp", "file": "m.json", "ids": [3, "4"], "limit": 1}
    path = lab.experiment(arms={"a": {}}, tasks=[source])
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    (task,) = load(path).tasks
    assert task.id == "Mbpp/3" and "`area`" in task.prompt
    assert passes(task, "def area(r):\r\n    return 3.1416 * r * r\r\n", lab.folder)


@pytest.mark.parametrize(
    ("line", "reference", "name"),
    [
        ("assert set(common((1,), (1,))) == set((1,))", "", "common"),
        ("assert not is_odd(2)", "", "is_odd"),
        ("assert chain([Pair(5, 24)], 4) == 3", "class Pair: ...\ndef chain(a, n): ...", "chain"),
        ("assert int(sum(10, 15)) == 6", "def sum(a, b): ...", "sum"),
        ("assert 1 == 1", "", None),
        ("assert (", "", None),
    ],
)
def test_entry_point(line, reference, name):
    assert entry_point([line], reference) == name


def test_django_is_given_module_names():
    patch = "+++ b/tests/auth/test_x.py\n+++ b/tests/auth/data.json\n"
    assert swebench.test_command("django/django", patch)[1] == ["auth.test_x"]
    assert swebench.test_command("psf/requests", patch)[1] == ["tests/auth/test_x.py"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repeat": 3}, "unknown field `repeat`"),
        ({"budget_usd": 0.1}, "no attempt could start"),
        ({"arms": {"../x": {}}}, "name arm"),
        ({"arms": {"a": {"config": {"edit_fromat": "patch"}}}}, "edit_format"),
        ({"arms": {"a": {"config": {"providers": {}}}}}, "at the top"),
        ({"arms": {"omp": {"config": {"mode": "solo"}}}}, "only Outrider arms"),
        ({"arms": {"a": {"model": "other/m"}}}, r"\[providers.other\]"),
        ({"tasks": [{"kind": "mbpp", "file": "absent.jsonl"}]}, "Cannot read"),
        ({"tasks": [{"kind": "humaneval", "file": "mbpp.jsonl"}]}, "as humaneval tasks"),
        ({"tasks": [{"kind": "mbpp", "file": "trial.toml"}]}, "as mbpp tasks"),
        ({"tasks": [{"kind": "mbpp", "file": "mbpp.jsonl", "ids": [9]}]}, "no task_id 9"),
        ({"tasks": [{"kind": "mbpp", "file": "mbpp.jsonl"}] * 2}, "2 tasks have the id"),
        ({"tasks": [{"id": "t", "repository": "no", "prompt": "p", "check": "c"}]}, "not a git"),
    ],
)
def test_a_wrong_file_says_what_is_wrong(lab, settings, message):
    with pytest.raises(UsageError, match=message):
        load(lab.experiment(**{"arms": {"a": {}}, "tasks": lab.doubling(1), **settings}))
