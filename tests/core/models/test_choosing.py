"""Which provider gets the user's code. No test here sends a request to any but a scripted one."""

import json
import stat

import pexpect
import pytest
from hosted import KEY, host
from world import COMMAND, call

from outrider.base.errors import UsageError
from outrider.config.load import load
from outrider.config.schema import Config, Provider
from outrider.core.models import catalogue
from outrider.core.models.choosing import find_model, list_models, login, logout
from outrider.core.models.credentials import key_file, saved_keys
from outrider.core.models.default import (
    MissingKey,
    Undecided,
    default_route,
    in_use,
    require_usable,
    session_offers,
)
from outrider.core.models.providers import Endpoint
from outrider.hosts.dsh.rows import provider_rows
from outrider.testing import Bash, Calls, HttpError, Read, Say


def default(world):
    config = load(world.project)
    require_usable(config)
    return default_route(config, session_offers(config)).name


def keys(world, *prefixes):
    world.setenv(DEEPSEEK_API_KEY="")
    world.setenv(**{f"{prefix}_API_KEY": "sk-fake" for prefix in prefixes})


def test_a_start_on_deepseek_never_opens_the_catalogue(world, monkeypatch):
    keys(world, "DEEPSEEK", "ANTHROPIC")
    monkeypatch.setattr(catalogue, "vendors", None)
    assert default(world) == "deepseek-official/deepseek-flash" and in_use(Config()) == {}


def test_every_catalogued_key_alone_gives_a_model(world, monkeypatch):
    keys(world)
    plain = [each for each in catalogue.vendors().values() if not each.address_variables]
    variables = {each.variable for each in plain if each.variable.endswith("_API_KEY")}
    assert len(variables) > 25
    for variable in variables:
        monkeypatch.setenv(variable, "sk-fake")
        name = default(world).partition("/")[0].removesuffix("-official")
        assert catalogue.vendors()[name].variable == variable
        monkeypatch.delenv(variable)


def test_a_token_with_other_uses_is_no_choice_and_several_keys_need_one(world):
    keys(world)
    world.setenv(HF_TOKEN="hf_fake")
    with pytest.raises(MissingKey):
        default(world)
    keys(world, "ANTHROPIC", "GEMINI")
    with pytest.raises(Undecided, match="claude-sonnet-5-5, google/gemini-"):
        default(world)
    world.configure("[providers.google]")
    assert default(world).startswith("google/") and list(in_use(load(world.project))) == ["google"]


def test_logging_in_never_moves_a_default_that_works(world):
    keys(world)
    assert "Sessions use anthropic/" in login("Claude", " sk-fake-one\r\n")
    keys(world, "DEEPSEEK")
    assert "config set model openai/" in login("openai", "sk-fake-two")
    assert default(world).startswith("anthropic/")
    assert saved_keys() == {"ANTHROPIC_API_KEY": "sk-fake-one", "OPENAI_API_KEY": "sk-fake-two"}
    assert "default is still anthropic/" in logout("anthropic") and len(saved_keys()) == 1
    for provider, key in [("openai", ""), ("openai", "two words"), ("sk-fake-two", "x")]:
        with pytest.raises(UsageError) as refused:
            login(provider, key)
        assert "sk-fake" not in str(refused.value)


def test_a_key_saved_in_the_page_stays_the_default_beside_a_table(world):
    keys(world)
    key_file().parent.mkdir()
    key_file().write_text("version: 1\nrefs:\n  DEEPSEEK_API_KEY: sk-page\nrecords: {a: b}\n")
    world.configure('[providers.lab]\nbase_url = "http://127.0.0.1:9"\nmodels = ["m"]')
    login("openai", "sk-fake")
    assert default(world).startswith("deepseek-official/") and "a: b" in key_file().read_text()
    key_file().write_text("refs: [sk-page")
    with pytest.raises(UsageError, match=r"is damaged\. Mend"):
        default(world)


@pytest.mark.parametrize(
    ("part", "found"),
    [
        ("flash", "deepseek-official/deepseek-flash"),
        ("Haiku-4.5", "anthropic/claude-haiku-4-5"),
        ("claude-opus-5", "anthropic/claude-opus-5"),
        ("anthropic/sonnet-4-6", "anthropic/claude-sonnet-4-6"),
        ("anthropic", "anthropic/claude-sonnet-5-5"),
        ("opus", "Say which"),
        ("gpt-5.5", "Run `outrider login openai`"),
        ("", "No model fits"),
    ],
)
def test_a_model_is_found_by_a_unique_part_of_its_name(world, part, found):
    keys(world, "DEEPSEEK", "ANTHROPIC")
    if "/" in found:
        assert find_model(Config(), part) == found
    else:
        with pytest.raises(UsageError, match=found):
            find_model(Config(), part)


def test_a_vendor_is_known_by_its_address_and_a_namesake_gets_no_key(world):
    def row(name, url, model):
        return provider_rows({name: Provider(base_url=url, models=[model])})[name]

    google = row("google", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-9")
    assert "api" not in google and google["baseURL"].endswith("/v1beta")
    work = row("work", "https://api.openai.com/v1", "gpt-5.5")
    assert (work["api"], work["models"][0]["contextWindow"]) == ("openai-responses", 272_000)
    local = row("openai", "http://127.0.0.1:9/v1", "m")
    assert (local["api"], local["apiKeyEnv"]) == ("openai-completions", "OUTRIDER_NO_KEY")
    assert (
        Endpoint("anthropic", Provider(context_window=9000)).model("claude-opus-5").window == 9000
    )
    assert {each.usable for each in list_models(Config(), everything=True)} == {True, False}


def test_an_idle_key_is_no_fallback_and_a_project_cannot_choose_it(world):
    world.serve({"ADVISE": lambda request: HttpError(404), "": [call("oracle", prompt="ADVISE")]})
    idle = host(world, "openai")
    assert world.run().status == "done" and len(world.of("ADVISE")) == 2
    world.write({".outrider/config.toml": 'model = "openai/gpt-5.5"'})
    with pytest.raises(UsageError, match=r"add the line \[providers.openai\]"):
        world.run()
    assert idle.requests == []


def test_a_saved_key_is_used_and_closed_to_agents(world):
    key, file = KEY.format("saved"), world.home / "dsh/.credentials.yaml"
    peek = Calls(Bash(f"cat {file}; env"), Read(str(file)), Bash("cat copy.txt"))
    world.write({"copy.txt": key})
    keys(world)
    model = host(world, "anthropic", [peek, Say("Looked.")], key=False)
    assert "Saved the key" in world.cli("login", "anthropic", input=f"{key}\n").stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert world.run().answer == "Looked." and model.steps[0].headers["x-api-key"] == key
    assert key not in model.steps[1].text and "refs:" not in model.steps[1].text
    login("anthropic", "sk-fake-newer")
    assert world.run().status == "done" and model.steps[-1].headers["x-api-key"] == "sk-fake-newer"
    table = world.cli("models", "sonnet-5-5").stdout
    assert "* anthropic/claude-sonnet-5-5  1,000,000  $2 " in table
    lead = next(r for r in world.json("roles", "--effort", "minimal")["roles"] if r["leads"])
    assert (lead["model"], lead["effort"]) == ("anthropic/claude-sonnet-5-5", "low")
    assert "Removed" in world.cli("logout").stdout and saved_keys() == {}


def test_with_several_keys_a_terminal_is_asked_once(world):
    keys(world)
    first, second = host(world, "anthropic"), host(world, "openai", [Say("From OpenAI.")])
    refused = world.cli("run", "Go.", "--json")
    assert refused.returncode == 2 and "choose one" in json.dumps(refused.stdout)
    terminal = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "run", "Go."], 90, cwd=world.project)
    terminal.expect_exact("2. openai/gpt-6.1-sol")
    terminal.sendline("2")
    terminal.expect_exact("From OpenAI.")
    terminal.expect(pexpect.EOF)
    assert default(world) == "openai/gpt-6.1-sol" and (first.requests, len(second.steps)) == ([], 1)


def test_deepseek_is_called_what_the_user_called_it(world):
    assert login("deepseek", KEY.format("own")).startswith("Saved the key for deepseek in ")
