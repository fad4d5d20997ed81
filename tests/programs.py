"""Outside programs that some tests drive. `.ci/install-programs` installs them all."""

import os
import platform
import shutil
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("OUTRIDER_TEST_PROGRAMS", "~/.cache/outrider-programs")).expanduser()
_CPU = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
_INSTALLED = {
    "opencode1": f"opencode/node_modules/opencode-linux-{_CPU}/bin/opencode",
    "opencode2": f"opencode2/node_modules/@opencode/cli-linux-{_CPU}/bin/opencode",
    "omp": "omp/node_modules/@oh-my-pi/pi-coding-agent/dist/cli.js",
    "bun": f"omp/node_modules/@oven/bun-linux-{_CPU.replace('arm64', 'aarch64')}/bin/bun",
    "typescript-language-server": "typescript/node_modules/.bin/typescript-language-server",
    **{n: f"runners/node_modules/.bin/{n}" for n in ("jest", "vitest", "mocha", "tap", "tape")},
    "pi": "pi/node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js",
    "codex": "codex/node_modules/@openai/codex/package.json",
    "go": "go/bin/go",
    "bwrap": "bwrap/bin/bwrap",
}


def need(name):
    """The program's path. Without it the test is skipped, or fails in CI."""
    if name in _INSTALLED and (path := ROOT / _INSTALLED[name]).exists():
        return path
    if found := shutil.which(name):
        return Path(found)
    reason = f"{name} is not installed; run .ci/install-programs"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
