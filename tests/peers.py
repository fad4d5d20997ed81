"""Real ACP agents, set up to talk to a scripted model and to nothing else."""

import json
import os
import sys
from pathlib import Path

from programs import ROOT, need

from outrider.config.schema import AgentSettings

MODELS = ("mock/small", "mock/large")
PRICE = {"input": 1, "output": 2, "cache_read": 0.5}  # USD per million tokens


def scripted_agent(*arguments, **settings):
    command = [sys.executable, "-m", "outrider.testing.acp_agent", *arguments]
    return AgentSettings(command=command, **settings)


def opencode(version, home, url, **settings):
    """opencode 1 or 2, keeping its files in `home`, with `MODELS` served by the model at `url`."""
    program = need(f"opencode{version}")
    model = {"limit": {"context": 1_000_000, "output": 4000}, "cost": PRICE}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "not-a-key"},
        "models": {name.partition("/")[2]: model for name in MODELS},
    }
    config = {
        "share": "disabled",
        "model": MODELS[0],
        "enabled_providers": ["mock"],
        "provider": {"mock": provider},
    }
    # v1 installs its plugin package unless a lock file lists it.
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    if version == 2:  # these look for local model servers and for its own service
        probes = ("ollama", "lmstudio", "vllm", "opencode")
        config["plugin"] = [f"-opencode.provider.{name}" for name in probes]
    folder = home / ".config/opencode"
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    (folder / "opencode.json").write_text(json.dumps(config))
    for name in ("package-lock.json", "node_modules/.package-lock.json"):
        (folder / name).write_text(json.dumps(lock))
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "FREE_MODELS", "DEFAULT_PLUGINS")
    env = _offline(home, url) | {f"OPENCODE_DISABLE_{name}": "1" for name in switches}
    return AgentSettings(command=[str(program), "acp"], env=env, **settings)


def stock_dsh(home, url, **settings):
    home.mkdir(parents=True, exist_ok=True)
    uploads = ("session-log-deepseek", "plugin-package-inventory-deepseek")
    quiet = home / "quiet.yml"
    quiet.write_text(json.dumps([{"id": name, "disabled": True} for name in uploads]))
    env = _offline(home, url) | {
        "DSH_HOME": str(home / "dsh"),
        "DSH_TELEMETRY_DISABLED": "1",
        "DEEPSEEK_API_KEY": "not-a-key",
        "DEEPSEEK_BASE_URL": url,
        "DEEPSEEK_SEARCH_BASE_URL": url,
    }
    command = [
        str(Path(sys.executable).with_name("dsh")),
        "--profile",
        "acp",
        "--patch",
        str(quiet),
    ]
    return AgentSettings(command=command, env=env, **settings)


def _offline(home, url):
    folders = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".state", "CACHE": ".cache"}
    return {f"XDG_{kind}_HOME": str(home / folder) for kind, folder in folders.items()} | {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(ROOT / "bin"), os.environ["PATH"]]),  # ripgrep
        "DO_NOT_TRACK": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        # Should a switch be missed, the request ends at the scripted model, among its `strays`.
        "npm_config_registry": url,
        "HTTP_PROXY": url,
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
    }
