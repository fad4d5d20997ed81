"""A user's own dsh: the real program, in a home that Outrider does not manage."""

import json
import os
import subprocess

from page import address

from outrider.hosts.dsh.launch import PLUGIN, executable

# The page of the wheel's dsh does not load without this, which Outrider's bundle brings along.
_REPAIR = [
    {"id": "workspace-controller", "disabled": True},
    {
        "insert": [
            {"id": "resolver", "name": str(PLUGIN / "resolve.mjs")},
            {
                "id": "repair",
                "name": "cordis:group",
                "group": True,
                "inject": ["outriderResolver"],
                "config": [{"id": "late", "name": "@deepseek-ai/dsh-api-workspace-controller"}],
            },
        ]
    },
]
_SETTINGS = """\
# My settings.
- id: ui-settings-general
  config:
    welcomeNoticeVersion: "2026-09-28.1"
- { id: session-title-llm, disabled: true }
"""


class OwnDsh:
    def __init__(self, world):
        self._world, self._process = world, None
        self.home = world.home.with_name(".dsh")
        self.profile = self.home / "profiles/web"
        self.patch = self.profile / "cordis.patch.yml"
        self.log = world.folder / "dsh.log"
        self._env = {"DSH_HOME": str(self.home), "DSH_TELEMETRY_DISABLED": "1"}

    def run(self, *arguments):
        command, env = [executable(), *arguments], os.environ | self._env
        return subprocess.run(
            command, cwd=self._world.project, env=env, input="", capture_output=True, text=True
        )

    def serve(self, *rows, stock=False):
        """Start it, or restart it, and give its address. `stock`: Outrider is not in it."""
        self.stop()
        if not self.patch.exists():
            self.profile.mkdir(parents=True, exist_ok=True)
            self.patch.write_text(_SETTINGS)
        # Opens the project, and ends dsh when its stdin closes.
        config = {"directory": str(self._world.project)}
        opener = {"id": "opener", "name": str(PLUGIN / "launched.mjs"), "config": config}
        patch = self._world.folder / "patch.json"
        patch.write_text(json.dumps([*(_REPAIR if stock else []), {"insert": [opener]}, *rows]))
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [executable(), "web", "--patch", patch, "--no-open", "--port", "0"],
                cwd=self._world.folder,
                env=os.environ | self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        return address(self._process)

    def stop(self):
        if self._process:
            self._process.communicate()
        self._process = None
