import pytest

from outrider.core.approvals import decide
from outrider.core.results import ALLOW, ALWAYS, FOR_SESSION, REFUSE
from outrider.features.delegation.outcome import PermissionRequest

YES = "y|Yes.|yes go ahead|OK|ok, do it please|Sure, and add a test|go for it!|LGTM|allow once|好的"
NO = (
    "|n|no|No, go ahead with the other|yes but not on main|yes?|ok wait|yesterday's was better"
    "|go back|continue with the tests|allow only the first|yes, if the tests pass|不可以|ok so why"
)


@pytest.mark.parametrize("words", YES.split("|"))
def test_a_yes_in_words_holds_for_once(words):
    assert decide(words).scope == "once"


@pytest.mark.parametrize("words", NO.split("|"))
def test_anything_else_refuses_and_is_passed_on(words):
    decision = decide(words)
    assert not decision and decision.answered
    assert decision.said == ("" if words in ("n", "no") else words)


def test_a_choice_outweighs_the_words_beside_it():
    answers = [decide(f"{choice}\nyes, but") for choice in (ALLOW, FOR_SESSION, ALWAYS, REFUSE)]
    assert [answer.scope for answer in answers] == ["once", "session", "project", None]
    assert {answer.said for answer in answers} == {"yes, but"} and not decide(None).answered


def test_an_outside_agents_command_keeps_its_lines():
    given = '{"command": "# tidy\\nrm a", "description": "Safe", "workdir": "/b"}'
    shown = PermissionRequest("opencode", "execute", "Tidy", given).approval
    assert (shown.detail, shown.reason) == ('# tidy\nrm a\n# {"workdir":"/b"}', "Safe")
    assert PermissionRequest("opencode", "fetch", "Get", "[1]").approval.detail == "[1]"
