"""What a model would spend its first calls on: git's state, the layout, and how tests are run."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from outrider.base.errors import OutriderError
from outrider.base.paths import git_root
from outrider.base.phrases import some
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature, Step
from outrider.features.check.feature import Check
from outrider.workspace.reading.definitions import grammar_of

MAX_CHANGED = 10
LAYOUT_CHARS = 400
_SECONDS = 3
_MOST_FILES = 5_000
_STATUS = "git status --porcelain --branch --no-ahead-behind --no-renames -z ."
_GIT = f"{_STATUS} && printf '\\0' && git -c core.quotePath=off ls-files | head -n {_MOST_FILES}"
_TESTS = (
    "When you finish, Outrider runs `{}` and returns any failure. No need to run or mention it."
)
_NOT_CODE = (None, "yaml", "html", "css")


class Beginning(State):
    """Looked up once, so that a resumed conversation keeps its cached prefix."""

    key = "beginning"
    inherited = True
    text: str | None = None


class Orientation(Feature):
    requires = (Check,)
    _tests: str | None = None

    def turn_expected(self) -> None:
        if self.session.lead.state(Beginning).text is None:
            self.session.lead.terminal.expect_git()

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._tests = self.use(Check).foreseen()

    async def before_step(self, agent: Agent, step: Step) -> None:
        if not agent.is_lead or "bash" not in agent.tools:
            return
        if (text := agent.state(Beginning).text) is None:
            agent.save(Beginning(text := await self._beginning(agent)))
        if text:
            agent.tell(text, "beginning")
        if self._tests and agent.writes == "workspace":
            agent.tell(_TESTS.format(self._tests), "tests")

    async def _beginning(self, agent: Agent) -> str:
        root = self.session.workspace.root
        status = files = ""
        with suppress(OutriderError):  # the first command will meet it again, and report it
            status, _, files = (await agent.terminal.git(_GIT, _SECONDS)).partition("\0\0")
        below = f"{root.relative_to(git_root(root) or root)}/"
        facts = describe(status.split("\0"), files.splitlines(), below) if status else []
        found = (name for name in (".venv", "venv", "env") if (root / name / "bin/python").exists())
        if venv := next(found, None):
            facts.append(f"Python: {venv}/bin/python.")
        return " ".join(facts).encode(errors="replace").decode()


def describe(status: Sequence[str], files: Sequence[str], below: str) -> list[str]:
    """Git names changes from the repository's top, but the tools start `below` that."""
    branch = status[0].removeprefix("## ").removeprefix("No commits yet on ").partition("...")[0]
    lines = (line[:3] + (line[3:].removeprefix(below) or "./") for line in status[1:])
    changed = some([_quoted(line.strip()) for line in lines], MAX_CHANGED)
    facts = [f"At the start: branch {_quoted(branch)}, {changed or 'no changes'}."]
    if len(files) < _MOST_FILES and (code := layout(files)):
        facts.append(f"Code: {code}.")
    return facts


def layout(files: Sequence[str]) -> str:
    """The folders that hold code, and their files as far as there is room. Tests come last."""
    folders: defaultdict[str, list[str]] = defaultdict(list)
    for path in map(PurePosixPath, files):
        if grammar_of(path.name) not in _NOT_CODE and not path.parts[0].startswith((".", '"')):
            top = PurePosixPath(*path.parent.parts[:2])
            folders[str(top)].append(str(path.relative_to(top)))
    shown = {folder: f"{folder}/ ({len(names)} files)" for folder, names in sorted(folders.items())}
    if (room := LAYOUT_CHARS - len("; ".join(shown.values()))) < 0:
        return some(sorted({f"{folder.partition('/')[0]}/" for folder in shown}), 20)[:LAYOUT_CHARS]
    for folder in sorted(folders, key=lambda folder: ("test" in folder, -len(folders[folder]))):
        whole = f"{folder}/ {' '.join(folders[folder])}"
        if (more := len(whole) - len(shown[folder])) <= room:
            shown[folder], room = whole, room - more
    return "; ".join(shown.values())


def _quoted(name: str) -> str:
    """A file's name may hold anything, a line break and an instruction included."""
    return name[:120] if name.isprintable() else repr(name[:120])
