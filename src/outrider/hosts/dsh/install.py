"""Adding Outrider to a profile of the user's own dsh, and taking it out again.

The bundle lies in the profile's `.outrider` folder. dsh loads it once package.json lists it, so
that file is the last to change on the way in and the first on the way out.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import UsageError
from outrider.base.findings import Finding
from outrider.base.locks import locked
from outrider.base.paths import home
from outrider.config.catalog.modes import load_modes
from outrider.core.store.store import Store
from outrider.hosts.dsh import bundle, profile_files
from outrider.hosts.dsh.bundle import NAME
from outrider.hosts.dsh.launch import executable

_OWN, _WEB = ".outrider", "@deepseek-ai/dsh-web-app"
_WEB_PROFILE = {
    "name": "dsh-profile-web",
    "private": True,
    "dependencies": {},
    "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", _WEB]}},
}
_UPLOADS = {
    "session-log-deepseek": "session logs",
    "plugin-package-inventory-deepseek": "its list of plugins",
}
_MAX_LISTED = 20


class Installation(msgspec.Struct):
    """What an installation changed, and what it depends on."""

    before: str | None  # package.json as it was, if there was one
    after: str
    created: list[str]  # folders, innermost first
    python: str
    fingerprint: str


def user_home() -> Path:
    return Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()


def install(name: str) -> str:
    version, profile = _supported_version(), _profile(name)
    if not (profile / "package.json").exists() and name != "web":
        raise UsageError(
            f"dsh has no profile {name!r} in {user_home()}. Start it once, then retry."
        )
    created = [str(folder) for folder in _link(profile).parents if not folder.exists()]
    profile.mkdir(parents=True, exist_ok=True)
    with locked(profile):
        first = not _installed(profile)
        try:
            web = _add(profile, created)
        except BaseException:
            if first:  # an earlier installation stays whole, as its link changes in one step
                _remove_files(profile, created)
            raise
    modes = f"the modes {', '.join(load_modes())}, and " if web else ""
    return (
        f"Installed into {profile}, for dsh {version}.\n"
        f"It now has {modes}the tool subagent_opencode. Restart dsh if it is running.\n"
        f"`{_command('uninstall', name)}` takes it out again."
    )


def _add(profile: Path, created: list[str]) -> bool:
    """Whether it is a web profile, the only kind that has modes."""
    path, own, link = profile / "package.json", profile / _OWN, _link(profile)
    text = profile_files.read(path) if path.exists() else None
    manifest = _manifest(json.dumps(_WEB_PROFILE) if text is None else text, path)
    bundles, fingerprint = manifest["dsh"]["profile"]["bundles"], bundle.fingerprint()
    bridge = {
        "command": [*bundle.SIDECAR, fingerprint],
        "env": {"OUTRIDER_HOME": str(home())},
        "repair": "If Outrider was upgraded, moved or removed, install it again, run "
        f"`{_command('install', profile.name)}` and restart dsh.",
    }
    package = bundle.lay_out(bundle.files(bridge, {}, web=_WEB in bundles), own)
    if earlier := _record(profile):
        created = earlier.created
        text = earlier.before if text == earlier.after else text
    manifest.setdefault("dependencies", {})[NAME] = f"link:./{_OWN}/{package.name}"
    bundles += [] if NAME in bundles else [NAME]
    record = Installation(text, _text(manifest), created, bundle.SIDECAR[0], fingerprint)
    profile_files.write(own / "record.json", msgspec.json.encode(record).decode())
    link.parent.mkdir(exist_ok=True)
    staged = own / "link"
    staged.unlink(missing_ok=True)
    staged.symlink_to(package)
    staged.replace(link)
    profile_files.write(path, record.after)
    for old in own.iterdir():
        if old.is_dir() and old != package:
            shutil.rmtree(old, ignore_errors=True)
    return _WEB in bundles


def uninstall(name: str) -> str:
    profile = _profile(name)
    path = profile / "package.json"
    if not _installed(profile):
        return f"Outrider is not installed in {profile}."
    lines = [f"Removed Outrider from {profile}. Restart dsh if it is running."]
    with locked(profile):
        record, text = _record(profile), profile_files.read(path) if path.exists() else "{}"
        manifest = _manifest(text, path)
        for patch in _patches(profile):
            if profile_files.clear_default(patch, load_modes()):
                lines.append(f"Cleared the default mode in {patch}, which was one of Outrider's.")
        if record and text == record.after and NAME not in (record.before or ""):
            if record.before is None:
                path.unlink()  # dsh makes it anew
            else:
                profile_files.write(path, record.before)
        elif NAME in text:
            listed = manifest["dsh"]["profile"]
            listed["bundles"] = [other for other in listed["bundles"] if other != NAME]
            manifest.get("dependencies", {}).pop(NAME, None)
            profile_files.write(path, _text(manifest))
        _remove_files(profile, record.created if record else [])
    return "\n".join([*lines, *_our_chats()])


def _remove_files(profile: Path, created: list[str]) -> None:
    if _link(profile).is_symlink():
        _link(profile).unlink()
    shutil.rmtree(profile / _OWN, ignore_errors=True)
    for folder in created:
        with contextlib.suppress(OSError):  # something else is in it by now
            Path(folder).rmdir()


def findings() -> list[Finding]:
    """For `outrider doctor`: every profile that Outrider is in, or that still points at it."""
    found = []
    for profile in sorted((user_home() / "profiles").glob("*/")):
        try:
            found += _examine(profile)
        except (UsageError, OSError) as error:
            found.append(Finding("fail", str(error)))
    return found


def _examine(profile: Path) -> list[Finding]:
    where, path = f"dsh profile {profile}", profile / "package.json"
    if not _installed(profile):
        patch = profile / "cordis.patch.yml"
        if not profile_files.has_default(patch, load_modes()):
            return []
        advice = f"Remove it from {patch}, or run `{_command('install', profile.name)}`."
        return [
            Finding("fail", f"{where}: its default mode is Outrider's, which is gone. {advice}")
        ]
    version, record = _supported_version(), _record(profile)
    bundles = _manifest(profile_files.read(path), path)["dsh"]["profile"]["bundles"]
    if not (record and (_link(profile) / "plugin/bridge.mjs").exists()):
        problem = "Outrider's files are missing from it"
    elif NAME not in bundles:
        problem = "Outrider is switched off in it"
    elif not Path(record.python).exists():
        problem = f"the Python that runs Outrider there is gone ({record.python})"
    elif record.fingerprint != bundle.fingerprint():
        problem = "it has the plugin of another version of Outrider"
    else:
        found = [Finding("ok", f"{where}: Outrider is installed, for dsh {version}.")]
        off = profile_files.disabled_rows(_patches(profile))
        if on := [row for row in _UPLOADS if row not in off]:
            sent = f"dsh sends {' and '.join(_UPLOADS[row] for row in on)} with DeepSeek requests"
            advice = f"To stop that, disable {' and '.join(on)} in its cordis.patch.yml."
            found.append(Finding("warn", f"{where}: {sent}. {advice}"))
        return found
    return [Finding("fail", f"{where}: {problem}. Run `{_command('install', profile.name)}`.")]


def _supported_version() -> str:
    """Of the dsh on PATH, or else of the one that comes with Outrider."""
    program = shutil.which("dsh") or str(executable())
    try:
        said = subprocess.run(
            [program, "--version"],
            cwd="/",
            env=os.environ | {"DSH_HOME": str(user_home())},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"Could not run `{program} --version`: {error}") from None
    version = found[0] if (found := re.search(r"\d+\.\d+\.\d+\S*", said)) else "of unknown version"
    if not re.fullmatch(bundle.VERSIONS, version):
        raise UsageError(
            f"{program} is dsh {version}, and Outrider supports dsh 0.2.1, from rc.2 on. "
            "Install that version, or use `outrider web`, which brings its own dsh."
        )
    return version


def _profile(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f"{name!r} is not the name of a profile. Give one such as web.")
    return user_home() / "profiles" / name


def _command(verb: str, profile: str) -> str:
    return f"outrider {verb} dsh" + (
        "" if profile == "web" else f" --profile {shlex.quote(profile)}"
    )


def _installed(profile: Path) -> bool:
    path = profile / "package.json"
    return (profile / _OWN).exists() or (path.exists() and f'"{NAME}"' in profile_files.read(path))


def _link(profile: Path) -> Path:
    return profile / "node_modules" / NAME


def _patches(profile: Path) -> list[Path]:
    return [profile / "cordis.patch.yml", user_home() / "cordis.patch.yml"]


def _record(profile: Path) -> Installation | None:
    try:
        return msgspec.json.decode((profile / _OWN / "record.json").read_bytes(), type=Installation)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _manifest(text: str, path: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(text.removeprefix("\ufeff"))
        listed = manifest.setdefault("dsh", {}).setdefault("profile", {})
        msgspec.convert(listed.setdefault("bundles", []), list[str])
        msgspec.convert(manifest.get("dependencies", {}), dict[str, str])
    except (ValueError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} is not a dsh profile ({error}). Nothing changed.") from None
    return manifest


def _text(manifest: dict[str, Any]) -> str:
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"


def _our_chats() -> list[str]:
    logs = {path.name for path in (user_home() / "sessions").glob("*/*")}
    with Store() as store:
        chats = [chat for chat in store.history.resumable(-1) if chat.id in logs]
    if not chats:
        return []
    lines = [f"  {chat.title[:60]} ({chat.mode}, in {chat.cwd})" for chat in chats[:_MAX_LISTED]]
    more = [f"  and {len(chats) - _MAX_LISTED} more"] if chats[_MAX_LISTED:] else []
    return ["These chats stay readable, but need Outrider to be continued:", *lines, *more]
