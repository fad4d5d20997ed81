"""What the settings forms make of what is typed."""

import pytest

from outrider.config.schema import AgentSettings
from outrider.features.delegation.launch import prepare
from outrider.ui.web.forms import FieldError, SettingEdit, SettingsForm, changes


def variable(name, value):
    return changes(SettingsForm("agents", "guest", [], [(name, value)]))


@pytest.mark.parametrize(
    ("typed", "given"),
    [
        *((text, text) for text in ("pa$SWORD9x", "pa$SWORD", "a$$b", "$", "x${", '{"$a": 1}')),
        ("$LENT", "lent"),
        ("Bearer ${LENT}", "Bearer lent"),
    ],
)
def test_a_value_reaches_the_agent_as_typed_unless_it_is_a_reference(typed, given, monkeypatch):
    monkeypatch.setenv("LENT", "lent")
    (saved,) = variable("KEY", typed).values()
    assert prepare("guest", AgentSettings(["sh"], env={"KEY": saved})).env["KEY"] == given


@pytest.mark.parametrize(
    "name", ["sk-abc123", "ghp_a1B2c3D4e5F6g7H8i9J0", "AKIA1234ABCD5678EFGH", "KEY=hunter2"]
)
def test_a_secret_is_neither_taken_for_a_name_nor_repeated(name):
    with pytest.raises(FieldError) as refused:
        variable(name, "")
    assert name not in refused.value.problem


def test_a_variable_needs_a_value_and_a_blank_row_is_nothing():
    assert variable("", "") == {}
    with pytest.raises(FieldError, match="Give AWS_S3_KEY a value"):
        variable("AWS_S3_KEY", " ")


@pytest.mark.parametrize(("field", "typed"), [("deadline", "soon"), ("command", "run 'this")])
def test_a_problem_names_the_field_and_no_toml(field, typed):
    with pytest.raises(FieldError) as refused:
        changes(SettingsForm("agents", "guest", [SettingEdit([field], typed)]))
    assert refused.value.field == field and "agents." not in refused.value.problem
