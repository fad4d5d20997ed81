"""Clearing a default mode in a patch file, as dsh writes one and as people do."""

import pytest

from outrider.base.errors import UsageError
from outrider.hosts.dsh.profile_files import clear_default, has_default

MODES = ("solo", "anchored")
ROW = "- id: agent-preset-registry\n  config:"
OTHER = "- id: other # 注释\n  config: { default: solo, port: !!js process.env.PORT }\n"


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n    default: ptc\n    selectedDefault: solo\n", "\n    default: ptc\n"),
        ("\n    selectedDefault: 'solo'\n    default: anchored\n", "\n    default: standard\n"),
        (" { selectedDefault: solo, default: ptc } # mine\n", " {  default: ptc } # mine\n"),
        (" { default: ptc, selectedDefault: solo }\n", " { default: ptc,  }\n"),
    ],
)
def test_only_our_default_goes(tmp_path, saved, before, after):
    patch = tmp_path / "cordis.patch.yml"
    patch.write_bytes(saved(OTHER + ROW + before + OTHER).encode())
    assert clear_default(patch, MODES) and not has_default(patch, MODES)
    assert patch.read_bytes().decode() == saved(OTHER + ROW + after + OTHER)
    assert not clear_default(patch, MODES)


def test_a_broken_file_is_named_and_left_alone(tmp_path):
    patch = tmp_path / "cordis.patch.yml"
    patch.write_text(text := ROW + " { selectedDefault: solo")
    with pytest.raises(UsageError, match=r"cordis\.patch\.yml is not valid YAML"):
        clear_default(patch, MODES)
    assert patch.read_text() == text
