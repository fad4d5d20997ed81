"""The manual's generated pages are current, and its examples and links hold."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

from outrider.config.layers import accept
from outrider.config.schema import Config
from outrider.ui.cli.app import build

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [text for language, text in found if language in languages]


def test_the_reference_is_current():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert path.read_text() == text, "run scripts/reference.py"


def test_every_settings_example_is_accepted():
    examples = [(page, tomllib.loads(text)) for page in PAGES for text in blocks(page, "toml")]
    settings = [(p, data) for p, data in examples if p.name != "experiments.md"]
    assert len(settings) > 3
    for page, data in settings:
        assert set(accept(data, page, project=False)) <= set(Config.__struct_fields__)


def test_every_command_example_parses():
    lines = [
        line
        for page in PAGES
        for text in blocks(page, "", "sh", "console")
        for line in text.splitlines()
    ]
    commands = [
        m[1] for line in lines if (m := re.search(r"(?:^|\$ |\| |run |dev )outrider (.+)", line))
    ]
    assert len(commands) > 30
    app = build()
    for command in commands:
        words = shlex.split(command.partition(" > ")[0], comments=True)
        if words and words[-1] not in ("--help", "--version"):
            app.parse_args(words, exit_on_error=False, print_error=False)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readme_links_to_every_page(name):
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", prose(ROOT / name)))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}
