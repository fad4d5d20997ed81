"""Scripted attempts at a small project, for the tests of the check."""

import shutil

from world import BUG, FIX, SHOP

from outrider.testing import Edit, Read, Say, Write

REPAIR = [Read("prices.py"), Edit("prices.py", BUG, FIX)]
BOTCH = [Read("prices.py"), Edit("prices.py", BUG, "percent // 1000\n")]
FIXED = SHOP | {"prices.py": SHOP["prices.py"].replace(BUG, FIX)}
QUARTER = "test_prices.py::DiscountTest::test_quarter"
TOUCH = [Write("notes.txt", "a")]
CHALLENGE = "Not done: Outrider ran the check"


def unittest_file(body, imports=""):
    head = "class T(unittest.TestCase):\n    def test_it(self):"
    return f"import unittest\n{imports}\n\n{head}\n        {body}\n"


def attempt(world, script, files=SHOP, **options):
    """A new session on fresh files. `world.requests` and `world.events` are its own."""
    for path in world.project.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    world.write(files)
    return again(world, script, **options)


def again(world, script, task="Do the task.", **options):
    if world.model is None:
        world.serve(lambda request: next(world.script, Say("Done.")))
    world.script = iter(script)
    world.model.requests.clear()
    world.events.clear()
    return world.run(task, **options)


def runs(world):
    """What Outrider itself ran."""
    return [e.text.partition(": ")[2] for e in world.events if e.data.get("topic") == "checking"]


def whole_runs(world):
    said = [e.text for e in world.events if e.data.get("topic") == "checking"]
    return sum(", in part: " not in text for text in said)


def send_backs(world):
    return [request.last for request in world.requests if request.last.startswith("Not done")]
