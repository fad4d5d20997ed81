import pytest

from outrider.features.agents.council import VERDICTS, verdict


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Verdict: approve", "approve"),
        ("I read it all.\r\n## **Verdict**: APPROVE-WITH-CHANGES\r\nAdd a test.", VERDICTS[1]),
        ("**Verdict:** Approved with changes.", VERDICTS[1]),
        ("Verdict:\n\nreject", "reject"),
        ("Rejected: I cannot approve this.", "reject"),
        ("Verdict: do not approve", None),
        ("It is hard to approve or reject.", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_but_never_guessed(answer, expected):
    assert verdict(answer, VERDICTS) == expected


@pytest.mark.parametrize("choice", ["C", "C++", "C#", "Rejected drafts", "保留"])
def test_similar_options_are_told_apart(choice):
    assert verdict(f"Verdict: `{choice}`.", ["C", "C++", "C#", "Rejected drafts", "保留"]) == choice
