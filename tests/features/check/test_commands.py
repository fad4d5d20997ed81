import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outrider.features.check.commands import TestRun, covers, find_test_command, runs, strictly

HERE = Path("/orchard")

RUNNERS = """pytest -q
python3 -m unittest discover -s tests -t .
.venv/bin/python -W error -m pytest -k 'a and b'
uv run --with pytest-cov pytest tests/test_a.py::test_b[1]
uv run -m pytest
poetry run coverage run -m pytest
CI=1 timeout -k 5 60 npx -y jest --watchAll=false
python manage.py test
tox -e py311
npm t
npm run test:unit -- cart
npm --prefix web test
pnpm -r test
yarn vitest run
node --import tsx --test
bun test
cargo +nightly test --lib
cargo nextest run
go test -run TestA ./...
./mvnw -q clean test
./gradlew :app:test
dotnet test
bundle exec rspec
vendor/bin/phpunit
mix test
ruby -Itest test/cart_test.rb
python tests/test_cart.py -v
node src/cart.test.mjs
prove -lr lib
npx ng test --watch=false
npx nx run-many -t test
sbt 'testOnly a.B'
xcodebuild -scheme Shop test
dune runtest
ninja -C build test
make -C api -j4 test
bash scripts/run_tests.sh""".splitlines()


@pytest.mark.parametrize("command", RUNNERS)
def test_usual_runners(command):
    assert find_test_command(command, HERE) == TestRun(command, HERE, True)


@pytest.mark.parametrize(
    ("line", "command", "folder", "own"),
    [
        ("cd api && pytest -q 2>&1", "pytest -q", "api", True),
        ("cd api && pytest 2>&1 | tail -5", "pytest", "api", False),
        ("set -o pipefail; pytest | tail -5", "pytest", "", True),
        ("set -o pipefail; pytest | tee log", "pytest", "", False),
        ("cd api || exit 1\npytest # all", "pytest", "api", True),
        ("(cd api; make); pytest", "pytest", "", True),
        ("(cd api && pytest) && echo fine", "pytest", "api", True),
        ("timeout 9 bash -lc 'cd api && A=1 pytest'", "A=1 timeout 9 pytest", "api", True),
        ("export A=1 && time pytest", "A=1 pytest", "", True),
        ("PYTHONPATH=$(pwd) pytest", "PYTHONPATH=${PWD} pytest", "", True),
        ("rm -rf out && pytest", "pytest", "", True),
        ("cat > a.py <<'E'\nx = 1\nE\npytest", "pytest", "", True),
        ("pytest; echo $?", "pytest", "", False),
        ("pytest || true", "pytest", "", False),
        ("true || pytest", "pytest", "", False),
        ("! pytest", "pytest", "", False),
        ("pytest &", "pytest", "", False),
        ("./mutate & pytest", "pytest", "", False),
        ("exit 0; pytest", "pytest", "", False),
        ("pytest() { :; }; pytest", "pytest", "", False),
        ("if pytest; then echo y; fi", "pytest", "", False),
        ('echo "$(pytest)"', "pytest", "", False),
        ("pytest && git push", "pytest", "", False),
        ("pytest && echo x > a.py", "pytest", "", False),
        ("pytest && > a.py", "pytest", "", False),
        ("pytest && echo `rm a.py`", "pytest", "", False),
        ("pytest >log -q", "pytest -q", "", False),
    ],
)
def test_only_the_test_command_is_kept(line, command, folder, own):
    assert find_test_command(line, HERE) == TestRun(command, HERE / folder, own)


def test_an_activated_environment_is_kept_without_its_script(tmp_path):
    programs = tmp_path / "my env/bin"
    programs.mkdir(parents=True)
    (programs / "pytest").write_text("#!/bin/sh\necho mine")
    (programs / "pytest").chmod(0o755)
    run = find_test_command("source 'my env/bin/activate' && pytest", tmp_path)
    assert subprocess.check_output(["bash", "-c", run.command]) == b"mine\n"


@pytest.mark.parametrize(
    "line",
    [
        *"""echo pytest
pip install pytest
uv run pip install pytest
npm install test
which pytest
command -v pytest
git commit -m 'make test'
test -f a
pytest --help
pytest --version
pytest --collect-only -q
pytest --snapshot-update
npx jest -u
vitest watch
npm run test:watch
npm test -- --watch
go test ./... -update
UPDATE_EXPECT=1 cargo test
cargo test --no-run
./gradlew build -x test
mvn test deploy
make test deploy
pytest $(cat list)
for f in a b; do pytest $f; done
cd $SOMEWHERE && pytest""".splitlines(),
        "cat > run <<E\npytest\nE",
        "(" * 5000 + "pytest" + ")" * 5000,
    ],
    ids=lambda line: line[:40],
)
def test_not_a_test_run(line):
    assert find_test_command(line, HERE) is None


LINES = st.recursive(
    st.sampled_from(["pytest", "pytest 2>&1", "true", "false", "echo a", "! pytest", "exit 0"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from([" && ", " || ", "; ", " | ", "\n"]), inner).map("".join)
        | inner.map("( {} )".format)
        | inner.map("{{ {}; }}".format)
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(LINES)
def test_bash_agrees_that_a_failure_cannot_hide(line):
    run = find_test_command(line, HERE)
    if run and run.exit_is_its_own:
        assert subprocess.run(["bash", "-c", f"pytest() {{ return 1; }}\n{line}"]).returncode


PIECES = [
    *"\n\t '\"\\`$(){}<>|&;#=*~\0\ud800é",
    "<<E\n",
    "cd ",
    "bash -c ",
    "env ",
    "timeout",
    "-m",
]
PIECES += ["pytest", "npm ", "yarn ", "uv run ", "source ", "bin/activate", "set -o pipefail", "-k"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_line_can_be_judged(noise):
    for line in (f"{noise} pytest", f"pytest {noise}"):
        if run := find_test_command(line, HERE):
            assert runs(line, run.command) and covers(run, run)


@pytest.mark.parametrize("part", ["yarn ", "+a ", "-a b ", "\n", "$(", "env "])
def test_long_repetitive_lines_end(part):
    assert find_test_command(f"yarn {part * 3000}tested", HERE) is None


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ("false 2>&1 | tail -3", False),
        ("false\necho finished", False),
        ("pytest; true", False),
        ("false; true", True),
        ("false || true", True),
        ("false; test $? = 1", True),
        ("(echo FAILED; false) | grep -q FAILED", True),
        ("echo 'a;b' | cat", True),
    ],
)
def test_no_part_of_a_check_fails_unnoticed(check, passes):
    script = f"pytest() {{ return 1; }}\n{strictly(check)}"
    assert (subprocess.run(["bash", "-c", script]).returncode == 0) is passes


def test_ordinary_commands_load_no_parser():
    code = (
        "import sys; from outrider.features.check.commands import find_test_command as find;"
        "find('git status', '.'); assert 'ast_grep_py' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("line", "check", "expected"),
    [
        ("cd a && uv run python -m pytest -k x | tail", "pytest -q", True),
        ("echo a | xargs pytest", "pytest -q", True),
        ("yarn test", "npm test", True),
        ("sh ci/verify.sh --fast", "./ci/verify.sh", True),
        ("ruff check . --fix", "cd a && ruff check . && pytest", True),
        ("cd a && cat pytest.ini", "cd a && pytest", False),
        ("make build", "make test", False),
        ("python other.py", "python verify.py", False),
    ],
)
def test_runs(line, check, expected):
    assert runs(line, check) is expected


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("pytest tests/test_a.py", "python -m pytest -q --tb short"),
        ("pytest tests/test_a.py::test_b", "pytest tests/test_a.py"),
        ("pytest -k cart", "pytest tests"),
        ("pytest --deselect=a.py::b", "pytest"),
        ("pytest a.py", "pytest a.py b.py"),
        ("cd api && pytest", "pytest"),
        ("python -m unittest tests.test_a.A.test_b", "python -m unittest discover -s tests -t ."),
        ("go test ./cart", "go test ./..."),
        ("go test", "go test ./..."),
        ("go test -run A ./...", "go test ./..."),
        ("cargo test parse", "cargo test"),
        ("npm run test:unit", "npm test"),
        ("npm test -- cart", "npm test"),
        ("mvn -Dtest=A test", "mvn test"),
    ],
)
def test_a_part_does_not_cover_the_whole(narrow, wide):
    narrow, wide = find_test_command(narrow, HERE), find_test_command(wide, HERE)
    assert not covers(narrow, wide)
    assert covers(narrow, narrow)
