import pytest

from outrider.config.schema import AnchoringSettings
from outrider.features.anchoring.phase import Phase, phase_of


@pytest.mark.parametrize(
    "model", ["deepseek-flash", "deepseek-v4-pro", "deepseek-ai/DeepSeek-V4-Flash:free"]
)
def test_the_v4_family_is_anchored_by_default(model):
    assert phase_of(model, AnchoringSettings().models, replied=False) is Phase.OPENING
    assert phase_of(model, AnchoringSettings().models, replied=True) is Phase.PROMOTED


@pytest.mark.parametrize("model", ["deepseek-chat", "deepseek-v3.2", "gemini-flash", ""])
def test_other_models_are_not(model):
    assert phase_of(model, AnchoringSettings().models, replied=False) is Phase.OFF
