import pytest

from outrider.base.errors import UsageError
from outrider.core.models.route import Route, edit_format, family


def test_only_the_first_slash_divides():
    route = Route.parse("lab/org//m")
    assert (route.provider, route.model, route.name) == ("lab", "org//m", "lab/org//m")


@pytest.mark.parametrize("name", ["", "flash", "/flash", "lab/"])
def test_a_name_needs_both_halves(name):
    with pytest.raises(UsageError, match="provider/model"):
        Route.parse(name)


@pytest.mark.parametrize(
    ("model", "kin", "edits"),
    [
        ("deepseek-ai/DeepSeek-V4-Pro", "deepseek", "replace"),
        ("openai/GPT-5.5", "gpt", "patch"),
        ("gpt-4.1", "gpt", "replace"),
        ("gpt-35-turbo", "gpt", "replace"),
        ("gpt-oss-120b", "gpt", "replace"),
        ("us.anthropic.claude-opus-4-7", "claude", "replace"),
        ("gemini-3.1-pro", "gemini", "replace"),
        ("k2p5", "kimi", "replace"),
        ("zai-org/GLM-5", "glm", "replace"),
        ("gpt-5-fans/qwen3-GPTQ", "other", "replace"),
    ],
)
def test_family_and_edit_format(model, kin, edits):
    assert (family(model), edit_format("auto", model)) == (kin, edits)
    assert edit_format("hashline", model) == "hashline"
