import pytest

from outrider.core.models.keywords import wants_ultrawork


@pytest.mark.parametrize(
    "text",
    [
        *("ulw repair the importer", "Fix it. ULTRAWORK.", "ulw: go", "go (ulw)", "**ulw** go"),
        *("请用ulw修复", "```\r\nx\r\n```\r\nulw", "`a` ulw `b`", "```a``` ulw"),
    ],
)
def test_the_word_alone_turns_it_on(text):
    assert wants_ultrawork(text)


@pytest.mark.parametrize(
    "text",
    [
        *("open notes/ulw.md", "try ulw-plan", "ulw.py", "cfg.ulw", "bulwark", "ulw_on", "--ulw"),
        *("what is `ulw`?", "``a ` ulw``", "```sh\nulw\n```", "~~~\nulw", "ulw@a.test", "ulw()"),
        *("````\n```\nulw\n```\n````", r"C:\ulw", "$ULW", "ultraworks"),
    ],
)
def test_names_and_code_do_not(text):
    assert not wants_ultrawork(text)
