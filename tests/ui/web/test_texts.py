"""The page's English and Chinese texts."""

import json
import re
from typing import get_args

from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.modes import load_modes
from outrider.config.catalog.roles import load_roles
from outrider.core.results import Status
from outrider.core.session import Services, Session
from outrider.core.store.store import Store
from outrider.hosts.dsh.page_script import PAGE
from outrider.workspace.workspace import Workspace

EN, ZH = (json.loads((PAGE / name).read_bytes()) for name in ("en.json", "zh.json"))


def test_every_text_that_the_page_names_exists():
    source = "".join(path.read_text("utf-8") for path in PAGE.glob("*.js"))
    named = set(re.findall(r"\b(?:t|field)\('([\w.]+)'", source))
    assert len(named) > 50
    assert (named | {f"state.{status}" for status in get_args(Status)}) - set(EN) == set()


def test_the_translation_is_whole_and_keeps_the_placeholders(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    described = [*load_roles(tmp_path).values(), *CATEGORIES.values(), *load_modes().values()]
    with Store() as store:
        for mode in load_modes().values():
            session = Session(Services(None, store), mode.name, Workspace(tmp_path), mode)
            described += session.commands().values()
            session.workspace.close()
    assert set(ZH) == {*EN, *(thing.description for thing in described)}
    for key, text in EN.items():
        assert set(re.findall(r"{\w+}", text)) == set(re.findall(r"{\w+}", ZH[key])), key
