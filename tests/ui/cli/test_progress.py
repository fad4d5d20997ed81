from outrider.core.events import ToolEnded
from outrider.ui.cli.progress import Progress


def test_only_a_failing_exit_code_is_shown(capsys):
    with Progress() as progress:
        for code in (0, 10):
            text = f"output\n[exit code {code}]"
            progress.show(ToolEnded(1, "bash", False, text=text))
    assert capsys.readouterr().err == "  exit code 10\n"
