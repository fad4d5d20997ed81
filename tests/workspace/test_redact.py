import pytest

from outrider.workspace.redact import redact

KEY = "sk-4f9a1c7e2b8d4e6f9a0b1c2d3e4f5a6b"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path))
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "theirs"))


def test_a_key_is_hidden_whole_or_cut_short(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", f"{KEY}\n")
    hidden = "[redacted:DEEPSEEK_API_KEY]"
    assert redact(f"a={KEY}{KEY}; b={KEY[:-4]}… sk-4f") == f"a={hidden}{hidden}; b={hidden}… sk-4f"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at_descending"),
        ("AUTH", "basic-authentication"),
        ("TOKEN_URL", "https://login.example/oauth2/token"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "./service-account-0123456789a.json"),
        ("CACHE_KEY", "python-3.11.7-linux-x86_64"),
        ("DB_PASSWORD", "postgres"),
    ],
)
def test_ordinary_values_stay(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert redact(f"use {value} here") == f"use {value} here"


def test_keys_in_settings_and_in_dsh_files_are_hidden_once_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB", "plain-words-as-a-key")
    text = "plain-words-as-a-key a1b2c3d4e5f6g7 development-mode stored-by-the-page"
    assert redact(text) == text
    (tmp_path / "config.toml").write_text(
        '\ufeffproviders.lab.api_key_env = "LAB"\n[mcp.a]\n'
        'headers.X-Id = "Bearer a1b2c3d4e5f6g7"\nenv.MODE = "development-mode"\n'
    )
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/.credentials.yaml").write_text("refs:\n  A_API_KEY: stored-by-the-page\n")
    assert redact(text) == "[redacted:LAB] [redacted:X-Id] development-mode [redacted:A_API_KEY]"
