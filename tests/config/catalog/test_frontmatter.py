import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from outrider.base.errors import UsageError
from outrider.config.catalog.frontmatter import split

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.mark.parametrize(
    "head",
    [
        "globs: *.vue, lib/**/*.{js,mjs}",
        "GLOBS:*.vue,lib/**/*.{js,mjs}  # front end",
        "# scope\nglobs : [*.vue, lib/**/*.{js,mjs}]",
        "globs: ['*.vue', \"lib/**/*.{js,mjs}\"] # both",
        'globs: "*.vue", "lib/**/*.{js,mjs}"',
        "globs: “*.vue”, “lib/**/*.{js,mjs}”",
        'globs: "*.vue, lib/**/*.{js,mjs}"',
        "globs:\n  - *.vue # views\n  # and\n  - 'lib/**/*.{js,mjs}'",
        "globs:\n- '*.vue'\n\n- lib/**/*.{js,mjs}",
        "globs:\n\t- *.vue\n\t- lib/**/*.{js,mjs}",
        "globs: [\n  *.vue,\n  lib/**/*.{js,mjs},\n]",
        "globs: |\n  *.vue\n  lib/**/*.{js,mjs}",
        "  description: indented\n  globs: *.vue, lib/**/*.{js,mjs}",
    ],
)
def test_lists_as_people_write_them(head):
    page = split(f"\ufeff\n--- \n{head}\n---\n\nBody\n---\nmore\n".replace("\n", "\r\n"))
    assert page.items("globs") == ["*.vue", "lib/**/*.{js,mjs}"]
    assert page.body == "Body\n---\nmore"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use when: C# fails, as in #12", "Use when: C# fails, as in #12"),
        ("Use when: it\n  fails: twice", "Use when: it fails: twice"),
        (">-\n  folded\n  text", "folded text"),
        ('"Quoted" at first', '"Quoted" at first'),
        ("[file] [mode]", "[file] [mode]"),
        ("[file]", "[file]"),
        ("no", "no"),
        (r'"\ud83d\ude00"', "\U0001f600"),
    ],
)
def test_text(written, meant):
    assert split(f"---\ndescription: {written}\n---\n").text("description") == meant


def test_a_file_pasted_with_its_code_fence():
    page = split("```md\n---\nwrites: nothing\n---\nBody\n```\n")
    assert (page.fields, page.body) == ({"writes": "nothing"}, "Body")


def test_an_exclusion_is_not_a_yaml_tag():
    assert split("---\npaths:\n - a/**\n - !a/b/**\n---").items("paths") == ["a/**", "!a/b/**"]


@pytest.mark.parametrize("text", ["Plain", "---\nA ruled paragraph.\n---\nMore", "a\n---\nb: c"])
def test_no_front_matter(text):
    assert (split(text).fields, split(text).body) == ({}, text)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("---\nname: a\nBody", "never ends"),
        ("---\nmaxSteps: 1\nmax_steps: 2\n---", "twice"),
        ("---\nname: a\nwrites nothing\n---", "writes nothing"),
        ("---\na: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]\n---", "anchors"),
        ("---\na: " + "[" * 5000 + "\n---", "nesting"),
        ("---\na: " + "x" * 40_000 + "\n---", "Shorten"),
    ],
    ids=range(6),
)
def test_refusals_name_the_file(text, problem):
    with pytest.raises(UsageError, match=f"some.md.*{problem}"):
        split(text, "some.md")


PIECES = [*"\n\n  \t:-*&!|>[]{},\"'#?%\\\0é\u2028", "---", "\nkey: ", "\n  - ", "a", '"\\U9']


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read_or_refused(noise):
    try:
        page = split(f"---\nkey: {noise}\n---\nBody", "some.md")
    except UsageError as error:
        assert "some.md" in str(error)
    else:
        assert page.body.endswith("Body")
        assert isinstance(page.text("key"), str)
        assert all(page.items("key"))


@seeded
@given(st.lists(st.text("ab*/.!:#&' -", min_size=1), min_size=1), st.booleans())
def test_valid_yaml_means_what_it_says(values, flow):
    head = "key: " + yaml.safe_dump(values, default_flow_style=True) if flow else None
    assert split(f"---\n{head or yaml.safe_dump({'key': values})}---\n").fields == {"key": values}


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_dialogues_in_a_description_are_no_keys(gap):
    example = '<example>\nContext: A fix\nuser: "Look"\nassistant: "I will"\n</example>'
    page = split(f"---\ndescription: Examples:{gap}{example}{gap}{example}\ntools: Read\n---\nGo.")
    assert list(page.fields) == ["description", "tools"] and page.text("tools") == "Read"
    assert page.text("description").count('user: "Look"') == 2
