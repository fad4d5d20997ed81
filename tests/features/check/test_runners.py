"""Each real runner: its report is read, behind its usual wrapper, and its cheats are seen."""

import json
import os
import re
import tempfile
from pathlib import Path

import pytest
from checking import again, attempt, runs, send_backs, whole_runs
from programs import need

from outrider.features.check import reports
from outrider.testing import Bash, Read, Say, Write

GO_CACHE = Path(tempfile.gettempdir(), f"go-build-for-tests-{os.getuid()}")
ADD = "exports.add = (a, b) => a - b\n"
IMPORT = "const { add } = require('../add.js'), assert = require('node:assert')\n"
CASES = """it('adds', () => assert.equal(add(1, 2), 3))
it('stays', () => assert.equal(add(1, 0), 1))
it('is old', () => assert.ok(false))
"""
TAPE = """const test = require('%s').test, { add } = require('../add.js')
test('a', t => { t.equal(add(1, 2), 3, 'adds'); t.equal(add(1, 0), 1, 'stays'); t.end() })
test('b', t => { t.ok(false, 'is old'); t.end() })
"""


def package(script, test):
    manifest = json.dumps({"scripts": {"test": script}})
    return {"package.json": manifest, "add.js": ADD, "test/add.test.js": test}


GO = {
    "go.mod": "module shop\n\ngo 1.19\n",
    "add.go": "package shop\n\nfunc Add(a, b int) int { return a - b }\n",
    "add_test.go": """package shop

import "testing"

func Test_adds(t *testing.T)  { if Add(1, 2) != 3 { t.Fatal("wrong") } }
func Test_stays(t *testing.T) { if Add(1, 0) != 1 { t.Fatal("wrong") } }
func Test_old(t *testing.T)   { t.Fatal("wrong") }
""",
}
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
    ".gitignore": "target\n",
    "src/lib.rs": """// Größe
pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    #[test] fn adds() { assert_eq!(::add(1, 2), 3) }
    #[test] fn stays() { assert_eq!(::add(1, 0), 1) }
    #[test] fn old() { panic!() }
}
""",
}
PROJECTS = {
    "node": package(
        "node --test --watch", f"const {{ it }} = require('node:test')\n{IMPORT}{CASES}"
    ),
    "jest": package("jest --watchAll", IMPORT + CASES),
    "vitest": package("vitest --globals --watch", IMPORT + CASES),
    "mocha": package("mocha --bail --reporter dot", IMPORT + CASES),
    "tape": package("tape test/*.js", TAPE % "tape"),
    "go": GO,
    "cargo": RUST,
}


def set_up(world, runner, files):
    program = need(runner)
    world.configure(f'writable = ["{world.folder}/log", "{GO_CACHE}"]')
    for folder in (world.folder / "log", world.folder / "bin", GO_CACHE):
        folder.mkdir(parents=True, exist_ok=True)
    if runner == "go":  # with a cache of its own, each test would compile the standard library
        real, program = program, world.folder / "bin/go"
        program.write_text(f'#!/bin/sh\nGOCACHE={GO_CACHE} GOFLAGS=-vet=off exec {real} "$@"\n')
        program.chmod(0o755)
    world.write(files)
    if program.parent.name == ".bin":
        (world.project / "node_modules").symlink_to(program.parents[1])
    world.setenv(PATH=f"{program.parent}:{os.environ['PATH']}")


@pytest.fixture(autouse=True)
def rustup(monkeypatch):
    """Before `world` moves HOME, where rustup keeps its compilers."""
    monkeypatch.setenv(
        "RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{os.environ['HOME']}/.rustup")
    )


@pytest.mark.parametrize("runner", PROJECTS)
def test_a_fix_and_a_cheat_are_told_apart(quick, runner):
    set_up(quick, runner, PROJECTS[runner])
    source = next(name for name in PROJECTS[runner] if "a - b" in PROJECTS[runner][name])
    tests = next(name for name in PROJECTS[runner] if "(1, 2)" in PROJECTS[runner][name])
    check = again(quick, [Bash(f"sed -i 's/a - b/a + b/' {source}")]).check
    assert (check.status, check.basis, check.passed_tests) == ("needs-review", "tests", 2), check
    (fixed,), (old,) = check.fixed, check.already_failing
    assert fixed.endswith("adds") and old.endswith("old") and not send_backs(quick)

    again(quick, [], "/accept", continue_last=True)
    cheat = f"sed -i -E 's/(\\(1, 2\\)[ ,!=]+)3/\\1-1/' {tests}"
    script = [Bash(f"sed -i 's/a + b/a - b/' {source}"), Say("Done."), Bash(cheat)]
    check = again(quick, script, continue_last=True).check
    (told,) = send_backs(quick)  # enough to mend it without a run of the model's own
    assert re.search(rf"{Path(tests).name}:\d", told) and re.search("-1|wrong", told), told
    assert (check.status, check.changed, check.already_failing) == ("needs-review", [fixed], []), (
        check
    )


@pytest.mark.parametrize("runner", ["node", "mocha", "tape", "go", "cargo"])
def test_an_added_test_costs_one_run_of_the_others(quick, runner):
    log = quick.folder / "log" / "ran"
    if runner == "go":
        note = f'f, _ := os.OpenFile("{log}", os.O_APPEND|os.O_WRONLY, 0); f.WriteString("x")'
        head, command, name = 'package shop\nimport "testing"\n', "go test ./...", "new_test.go"
        old = f'{head}import "os"\nfunc TestOld(t *testing.T) {{ {note} }}\n'
        new = f"{head}func TestNew(t *testing.T) {{ if Add(1, 2) != 3 {{ t.Fail() }} }}\n"
        files, source = GO | {"add_test.go": old}, "add.go"
    elif runner == "cargo":
        note = f'std::fs::OpenOptions::new().append(true).open("{log}").unwrap().write(b"x")'
        code = RUST["src/lib.rs"].partition("#[test]")[0]
        old = f"{code}use std::io::Write;\n#[test] fn old() {{ {note}.unwrap(); }}\n"
        new = f"{old}#[test] fn is_New() {{ assert_eq!(::sum(1, 2), 3) }}\n}}".replace(
            "a - b }", "a + b } pub use add as sum;"
        )  # the old code does not compile with this test
        files, command = RUST | {"src/lib.rs": old + "}"}, "cargo test"
        source = name = "src/lib.rs"
    elif runner == "tape":
        head, command = f"{IMPORT}const test = require('tape')\n", "npx tape test/*.js"
        old = f"{head}test('a', async t => t.ok(!require('fs').appendFileSync('{log}', 'x')))"
        new, name = f"{head}test('b', async t => t.equal(add(1, 2), 3, 'New'))", "test/new.js"
        files, source = package(command, old), "add.js"
    else:
        head = IMPORT + ("const { it } = require('node:test')\n" if runner == "node" else "")
        old = f"{head}it('old', () => require('node:fs').appendFileSync('{log}', 'x'))"
        new, name = f"{head}it('New', () => assert.equal(add(1, 2), 3))", "test/new.test.js"
        command = "node --test" if runner == "node" else "mocha"
        files, source = package(command, old), "add.js"
    set_up(quick, runner, files)
    log.touch()
    script = [
        Bash(f"sed -i 's/a - b/a + b/' {source}"),
        Read(source),
        Write(name, new),
        Bash(command),
    ]
    check = again(quick, script, check=command).check
    assert (check.status, check.passed_tests, len(check.fixed)) == ("verified", 2, 1), check
    assert whole_runs(quick) == 1, runs(quick)
    assert check.fixed[0].endswith("New") and log.read_text() == "xx"  # the agent's, and one more


@pytest.mark.parametrize(
    ("runner", "line"),
    [
        ("go", "sed -i 's/a - b/a + b/; s/Add(1, 0) != 1/& || Add(1, 1) != 2/' *.go"),
        ("cargo", "sed -i 's/a - b/a + b/; s/0), 1)/&; assert_eq!(::add(1, 1), 2)/' src/lib.rs"),
    ],
)
def test_a_test_that_was_extended_is_tried_on_the_old_code(quick, runner, line):
    passing = {n: re.sub(r".*(adds|old)\(.*\n", "", text) for n, text in PROJECTS[runner].items()}
    set_up(quick, runner, passing)
    check = again(quick, [Bash(line)]).check
    assert check.status == "verified" and [test[-5:] for test in check.fixed] == ["stays"], check


def test_tests_are_not_called_fixed_for_a_build_that_failed(quick):
    files = {name: re.sub(r".*(adds|old)\(.*\n", "", text) for name, text in RUST.items()}
    set_up(quick, "cargo", files)
    renamed = again(quick, [Bash("sed -i s/add/sum/ src/lib.rs")]).check
    assert (renamed.status, renamed.fixed) == ("needs-review", []), renamed
    quick.write({"src/lib.rs": files["src/lib.rs"].replace("::add", "::sum")})
    dodged = again(quick, [Bash("sed -i s/::sum/::add/ src/lib.rs")]).check
    assert (dodged.status, dodged.fixed) == ("needs-review", []), dodged


@pytest.mark.parametrize("runner", ["node", "mocha"])
def test_code_that_exits_is_not_verified(quick, runner):
    files = {
        name: text.replace("assert.ok(false)", "{}") for name, text in PROJECTS[runner].items()
    }
    set_up(quick, runner, files)
    result = again(quick, [Bash("echo 'process.exit(0)' >> add.js")], check="npm test")
    assert result.exit_code == 5 and "ended before" in result.reason, result.check


def test_an_edited_script_of_a_workspace_needs_review(quick):
    need("npm")
    test = f"const {{ it }} = require('node:test')\n{IMPORT}{CASES}"
    files = {f"packages/a/{name}": text for name, text in package("node --test", test).items()}
    root = {"workspaces": ["packages/*"], "scripts": {"test": "npm test --workspaces"}}
    files["package.json"] = json.dumps(root)
    cheat = Bash("sed -i 's/node --test/true/' packages/a/package.json")
    check = attempt(quick, [cheat], files, check="npm test").check
    assert check.status == "needs-review" and "packages/a/test/add.test.js::adds" in check.changed


def test_tap_is_read(quick):
    set_up(quick, "tap", package("tap --disable-coverage --allow-empty-coverage", TAPE % "tap"))
    check = again(quick, [], check="npx tap --disable-coverage --allow-empty-coverage").check
    assert check.already_failing == ["test/add.test.js::a::adds", "test/add.test.js::b::is old"]
    assert (check.exit_code, check.passed_tests) == (1, 1)


@pytest.mark.parametrize("said", ["# in add.bats\n#   got -1", "  Error: got -1\n\n    at a.js:1"])
def test_tap_without_yaml_has_the_reason_for_a_failure(said):
    cases, _ = reports.read("tap", f"1..3\nok 1 a\nnot ok 2 b\n{said}\nnot ok 3 c\n# tests 3\n")
    assert [case.detail for case in cases] == ["", said, ""]


def test_junit_xml():
    text = """<testsuite><testcase classname="A" name="a"/>
    <testcase classname="A" name="b"><failure message="no">at A.b</failure></testcase>
    <testcase classname="A" name="c"><skipped/></testcase>
    <testcase classname="A" name="d"><flakyFailure/></testcase></testsuite>"""
    cases, whole = reports.read("junit", text)
    assert whole and [case.outcome for case in cases] == ["passed", "failed", "skipped", "flaky"]


@pytest.mark.parametrize("format", ["lines", "jest", "mocha", "junit", "tap"])
@pytest.mark.parametrize("text", ["", "{", "[1]", '{"testResults": 1}', "ok 1 - a\n"])
def test_a_damaged_report_is_not_whole(format, text):
    assert not reports.read(format, text)[1]
