"""The real Oh My Pi in its RPC mode, talking to a scripted model and to nothing else."""

import json
import subprocess

from programs import need

APIS = ("openai-completions", "anthropic-messages", "openai-responses")
MATCHED, UNMATCHED = "deepseek-v4-pro", "other-model"
KEY = "key-of-the-scripted-provider"


def configure(folder, url, api, **settings):
    # The only switch for omp's catalog fetch and local probes is to disable every provider.
    catalog = need("omp").resolve().parents[2] / "pi-catalog" / "src"
    providers = {*json.loads((catalog / "models.json").read_bytes())}
    providers |= {*json.loads((catalog / "compat/rules.json").read_bytes())["providers"]}
    config = {
        "disabledProviders": sorted(providers | {"ollama", "llama.cpp", "lm-studio", "apple"}),
        "startup": {"checkUpdate": False, "setupWizard": False},
        "marketplace": {"autoUpdate": "off"},
        "dev": {"autoqa": False, "autoqaConsent": "denied"},
        "modelRoles": {"default": f"mock/{MATCHED}", "smol": f"mock/{UNMATCHED}"},
        "compaction": {"keepRecentTokens": 10, "methodOrder": ["soft"]},
        "spelling": {"autocomplete": "off", "typoDetection": False},
    }
    provider = {
        "baseUrl": url if api == "anthropic-messages" else f"{url}/v1",
        "api": api,
        "apiKey": KEY,
        "models": [
            {"id": id, "contextWindow": 200_000, "maxTokens": 32_000} for id in (MATCHED, UNMATCHED)
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yml").write_text(json.dumps(config | settings))
    (folder / "models.yml").write_text(json.dumps({"providers": {"mock": provider}}))


def command_line(*arguments):
    return [need("bun"), "--no-install", need("omp"), "--no-lsp", *arguments]


class Omp:
    def __init__(self, cwd, *arguments):
        self.process = subprocess.Popen(
            command_line("--mode", "rpc", *arguments),
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.notices, self.questions = [], []
        self.answer = "Approve"

    def __enter__(self):
        self._until(lambda event: event["type"] == "ready")
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def send(self, type, **fields):
        self._write(type=type, **fields)
        response = self._until(lambda event: event["type"] == "response")
        assert response["success"], response
        return response.get("data")

    def prompt(self, message):
        self.send("prompt", message=message)
        self._until(lambda event: event["type"] == "agent_end")

    def command(self, line):
        """What an extension's slash command shows."""
        self._write(type="prompt", message=line, id="command")
        self._until(lambda event: (event["type"], event.get("id")) == ("prompt_result", "command"))
        return self.notices.pop()

    def _write(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def _until(self, wanted):
        for line in self.process.stdout:
            event = json.loads(line)
            assert event["type"] != "extension_error", event
            if event.get("method") == "notify":
                self.notices.append(event["message"])
            elif event.get("method") == "select":
                self.questions.append(event["title"])
                self._write(type="extension_ui_response", id=event["id"], value=self.answer)
            if wanted(event):
                return event
        raise AssertionError("omp ended")
