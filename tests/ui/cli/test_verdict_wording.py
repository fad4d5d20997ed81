"""How the terminal words a verdict."""

from outrider.testing import Write
from outrider.ui.cli.verdicts import headline


def test_a_check_without_tests_is_said_to_pass_once(quick):
    quick.serve([Write("a.txt", "a")])
    said = headline(quick.run(check="test -f a.txt").check)
    assert said.startswith("The check passed. Judged by exit code")
