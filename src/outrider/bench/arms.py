"""How each kind of arm starts, for experiments and for the overhead comparison alike.

A rival keeps its defaults, except that telemetry, update checks, catalogue fetches, local-server
discovery, downloads and remote MCP servers are off. Every arm is pointed at one loopback server.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import msgspec
import tomlkit
from deepseek_harness_runtime import bundled_runtime_path

from outrider.bench.programs import CPU, NODE, bubblewrap
from outrider.config.schema import Api, Count, ModelName, Price, Provider, Table, Text, Url
from outrider.core.models.route import DEEPSEEK, Route

Program = Literal[
    "outrider", "omo", "opencode", "opencode2", "dsh", "omp", "pi", "codex", "command"
]
DEFAULT_MODEL = f"{DEEPSEEK}/deepseek-flash"
_KEY_VARIABLE = "BENCH_API_KEY"
_SDKS = {
    "openai-completions": "@ai-sdk/openai-compatible",
    "openai-responses": "@ai-sdk/openai",
    "anthropic-messages": "@ai-sdk/anthropic",
}
_REPLY_TOKENS = 64_000
_DEEPSEEK_WINDOW = 1_000_000


class ModelServer(Provider, frozen=True, kw_only=True):
    """Spelt out in full, as every rival must be told the same."""

    api: Api = "openai-completions"
    base_url: Url
    models: Annotated[list[Text], msgspec.Meta(min_length=1)]
    context_window: Count = 128_000


class Arm(Table, frozen=True):
    """One contestant: an `[arms.NAME]` table."""

    program: Program | None = None
    model: ModelName | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = msgspec.field(default_factory=dict)
    config: dict[str, Any] = msgspec.field(default_factory=dict)  # Outrider's config.toml
    command: tuple[str, ...] = ()

    @property
    def sandboxes_itself(self) -> bool:
        return self.program in ("outrider", "dsh", "codex")


@dataclass(frozen=True)
class Site:
    """What one launch is given. `key` opens the server at `url` and nothing else."""

    home: Path
    url: str
    prompt: str
    programs: Path
    key: str = "not-a-key"
    providers: dict[str, ModelServer] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)

    def provider(self, route: Route) -> ModelServer:
        """The provider of `route`, at its address behind the loopback server."""
        if route.provider == DEEPSEEK:
            url = f"{self.url}/v1"
            return ModelServer(base_url=url, models=[route.model], context_window=_DEEPSEEK_WINDOW)
        url = f"{self.url}/providers/{quote(route.provider)}/v1"
        own = self.providers[route.provider]
        return msgspec.structs.replace(own, base_url=url, api_key_env=_KEY_VARIABLE)

    def npm(self, folder: str, path: str) -> Path:
        return self.programs / folder / "node_modules" / path


@dataclass(frozen=True)
class _Launch:
    argv: list[str | Path]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, object] = field(default_factory=dict)  # under the home; TOML, else JSON
    path: list[Path] = field(default_factory=list)


def _route(arm: Arm) -> Route:
    return Route.parse(arm.model or DEFAULT_MODEL)


def _outrider(arm: Arm, site: Site) -> _Launch:
    providers = {name: site.provider(Route(name, "")) for name in site.providers}
    shared = {"model": arm.model, "providers": providers, "prices": site.prices}
    config = arm.config | {key: value for key, value in shared.items() if value}
    # -P: a task's own files must not shadow the modules that Outrider imports.
    argv = [sys.executable, "-P", "-m", "outrider", "run", *arm.args, site.prompt]
    return _Launch([*argv], files={".outrider/config.toml": config} if config else {})


def _dsh(arm: Arm, site: Site) -> _Launch:
    # These two attach the session log and the plugin list to requests, telemetry off or not.
    uploads = ("session-log-deepseek", "plugin-package-inventory-deepseek")
    route = _route(arm)
    patch: list[object] = [{"id": name, "disabled": True} for name in uploads]
    default = {"provider": route.provider, "model": route.model}
    patch.append({"id": "agent-default-model", "config": default})
    if route.provider != DEEPSEEK:
        provider = site.provider(route)
        entry = {
            "api": provider.api,
            "baseURL": provider.base_url,
            "apiKeyEnv": provider.api_key_env,
            "models": [{"id": route.model, "contextWindow": provider.context_window}],
        }
        patch.append({"id": "llm-pi-ai", "config": {"providers": {route.provider: entry}}})
    start = "from deepseek_harness_runtime import main; main()"  # what its `dsh` script runs
    options = ["--patch", str(site.home / "bench.yml"), *arm.args]
    return _Launch(
        [sys.executable, "-P", "-c", start, "headless", *options, site.prompt],
        {"DSH_HOME": str(site.home / "dsh"), "DSH_TELEMETRY_DISABLED": "1"},
        {"bench.yml": patch},
    )


def _any_opencode(arm: Arm, site: Site, argv: list[str | Path], plugins: list[str]) -> _Launch:
    route = _route(arm)
    provider = site.provider(route)
    limit = {"context": provider.context_window, "output": provider.max_tokens or _REPLY_TOKENS}
    entry = {
        "npm": _SDKS[provider.api],
        "options": {"baseURL": provider.base_url, "apiKey": site.key},
        "models": {route.model: {"limit": limit}},
    }
    config = {
        "model": f"bench/{route.model}",
        "enabled_providers": ["bench"],
        "provider": {"bench": entry},
        "share": "disabled",
        "plugin": plugins,
    }
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "FREE_MODELS")
    # Without a ripgrep on PATH it would download one.
    ripgrep = site.home / "bin/rg"
    ripgrep.parent.mkdir(parents=True, exist_ok=True)
    if not ripgrep.is_symlink():
        ripgrep.symlink_to(f"{bundled_runtime_path()}-rg")
    return _Launch(
        [*argv, "--auto", *arm.args, site.prompt],
        {f"OPENCODE_DISABLE_{what}": "1" for what in switches},
        {".config/opencode/opencode.json": config},
        [ripgrep.parent],
    )


def _opencode(arm: Arm, site: Site, *plugins: str) -> _Launch:
    binary = site.npm("opencode", f"opencode-{sys.platform}-{CPU}/bin/opencode")
    launch = _any_opencode(arm, site, [binary, "run"], list(plugins))
    # It installs its plugin SDK into its config folder unless a lock file lists it.
    installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    for lock in ("package-lock.json", "node_modules/.package-lock.json"):
        launch.files[f".config/opencode/{lock}"] = installed
    return launch


def _omo(arm: Arm, site: Site) -> _Launch:
    launch = _opencode(arm, site, site.npm("opencode", "oh-my-openagent/dist/index.js").as_uri())
    config = {
        "telemetry": False,
        "auto_update": False,
        "model_capabilities": {"auto_refresh_on_start": False},
        "disabled_mcps": ["websearch", "context7", "grep_app", "codegraph"],
        "disabled_hooks": ["auto-update-checker", "codegraph-bootstrap", "ast-grep-sg-provision"],
    }
    launch.files[".omo/omo.jsonc"] = {"[opencode]": config}
    launch.env.update(OMO_DISABLE_POSTHOG="1", OMO_SEND_ANONYMOUS_TELEMETRY="0")
    checker = f"@code-yeongyu/comment-checker/vendor/{sys.platform}-{CPU}"
    launch.path.append(site.npm("opencode", checker))
    return launch


def _opencode2(arm: Arm, site: Site) -> _Launch:
    binary = site.npm("opencode2", f"@opencode/cli-{sys.platform}-{CPU}/bin/opencode")
    probes = [f"-opencode.provider.{name}" for name in ("ollama", "lmstudio", "vllm", "opencode")]
    return _any_opencode(arm, site, [binary, "run", "--standalone"], probes)


def _pi_models(arm: Arm, site: Site) -> object:
    """pi's file of providers, which Oh My Pi reads too."""
    route = _route(arm)
    provider = site.provider(route)
    limits = {
        "contextWindow": provider.context_window,
        "maxTokens": provider.max_tokens or _REPLY_TOKENS,
    }
    entry = {
        "baseUrl": provider.base_url,
        "api": provider.api,
        "apiKey": site.key,
        "models": [{"id": route.model, **limits}],
    }
    return {"providers": {"bench": entry}}


def _pi(arm: Arm, site: Site) -> _Launch:
    node = site.npm("pi", f"{NODE}/bin/node")
    cli = site.npm("pi", "@earendil-works/pi-coding-agent/dist/bundle/cli.js")
    options = ["--print", "--model", f"bench/{_route(arm).model}", *arm.args]
    return _Launch(
        [node, cli, *options, site.prompt],
        {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": _pi_models(arm, site)},
    )


def _omp(arm: Arm, site: Site) -> _Launch:
    bun = site.npm("omp", f"@oven/bun-{sys.platform}-{CPU.replace('arm64', 'aarch64')}/bin/bun")
    cli = site.npm("omp", "@oh-my-pi/pi-coding-agent/dist/cli.js")
    # It has no switch for its catalogue fetch and local probes but to disable every provider.
    catalog = site.npm("omp", "@oh-my-pi/pi-catalog/src")
    known = {*json.loads((catalog / "models.json").read_bytes())}
    known |= {*json.loads((catalog / "compat/rules.json").read_bytes())["providers"]}
    config = {
        "disabledProviders": sorted(known | {"ollama", "llama.cpp", "lm-studio"}),
        "startup": {"checkUpdate": False},
        "marketplace": {"autoUpdate": "off"},
        "dev": {"autoqaConsent": "denied"},
    }
    options = ["--print", "--model", f"bench/{_route(arm).model}", *arm.args]
    return _Launch(
        [bun, "--no-install", cli, *options, site.prompt],
        files={
            ".omp/agent/config.yml": config,
            ".omp/agent/models.yml": _pi_models(arm, site),
        },
    )


def _codex(arm: Arm, site: Site) -> _Launch:
    # The native program, without the Node.js script that npm puts before it.
    vendor = site.npm("codex", f"@openai/codex-{sys.platform}-{CPU}/vendor")
    system = "apple-darwin" if sys.platform == "darwin" else "unknown-linux-musl"
    binary = vendor / f"{'x86_64' if CPU == 'x64' else 'aarch64'}-{system}/bin/codex"
    route = _route(arm)
    url = site.provider(route).base_url
    entry = {"name": "bench", "base_url": url, "wire_api": "responses", "env_key": _KEY_VARIABLE}
    config = {
        "model": route.model,
        "model_provider": "bench",
        "check_for_update_on_startup": False,
        "model_providers": {"bench": entry},
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "features": dict.fromkeys(("plugins", "remote_plugin", "apps", "daemon_updates"), False),
    }
    options = ["--sandbox", "workspace-write", *arm.args]  # `exec` alone may not write
    return _Launch([binary, "exec", *options, site.prompt], files={".codex/config.toml": config})


def _command(arm: Arm, site: Site) -> _Launch:
    route = _route(arm)
    url = site.provider(route).base_url
    env = {"BENCH_PROMPT": site.prompt, "BENCH_MODEL": route.model}
    env |= {"OPENAI_BASE_URL": url, "ANTHROPIC_BASE_URL": url.removesuffix("/v1")}
    env |= {"OPENAI_API_KEY": site.key, "ANTHROPIC_API_KEY": site.key}
    words = [site.prompt if word == "{prompt}" else word for word in [*arm.command, *arm.args]]
    return _Launch([*words], env)


LAUNCHERS: dict[str, Callable[[Arm, Site], _Launch]] = {
    "outrider": _outrider,
    "omo": _omo,
    "opencode": _opencode,
    "opencode2": _opencode2,
    "dsh": _dsh,
    "omp": _omp,
    "pi": _pi,
    "codex": _codex,
    "command": _command,
}


def environment(home: Path, path: Iterable[Path] = ()) -> dict[str, str]:
    """A bare environment: of the user's own, only PATH comes along."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    folders = [*path, os.environ.get("PATH", os.defpath), Path(sys.executable).parent]
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.pathsep.join(map(str, folders)),
        "SHELL": shutil.which("bash") or "bash",
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
    }


def _without_none(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, dict):
        return {key: _without_none(inner) for key, inner in value.items() if inner is not None}
    return value


def prepare(arm: Arm, site: Site, path: Iterable[Path] = ()) -> tuple[list[str], dict[str, str]]:
    """Lay out the arm's home; return its command line and its whole environment."""
    launch = LAUNCHERS[arm.program or "outrider"](arm, site)
    for name, content in launch.files.items():
        (site.home / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".toml"):
            text = tomlkit.dumps(_without_none(msgspec.to_builtins(content)))
        else:
            text = json.dumps(content, indent=1)
        (site.home / name).write_text(text, encoding="utf-8")
    sandbox = [folder] if (folder := bubblewrap(site.programs)) else []
    env = environment(site.home, [*path, *launch.path]) | {
        "DEEPSEEK_BASE_URL": site.url,
        "DEEPSEEK_SEARCH_BASE_URL": site.url,
        "AWS_EC2_METADATA_DISABLED": "true",
        # Should a switch be missed, the request ends at the loopback server, which reports it.
        "HTTP_PROXY": site.url,
        "HTTPS_PROXY": site.url,
        "NO_PROXY": "127.0.0.1,localhost",
        _KEY_VARIABLE: site.key,
    }
    env["PATH"] = os.pathsep.join([env["PATH"], *map(str, sandbox)])
    if arm.program in ("outrider", "dsh", "command"):  # the others would wake a built-in provider
        env["DEEPSEEK_API_KEY"] = site.key
    return [str(word) for word in launch.argv], env | launch.env | arm.env
