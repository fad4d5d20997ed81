"""Where developers' tools keep credentials, and which of those places exist on this machine."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# From the home folder. The first part of `.config/…` and the like also stands for its XDG variable.
_PLACES = """
.aws .azure .kube .oci .boto .s3cfg .passwd-s3fs .aliyun .tccli .ossutilconfig .mc/config.json
.config/gcloud .gsutil .config/doctl .config/hcloud .config/scw .config/linode-cli .config/rclone
.config/openstack .databrickscfg .snowflake .snowsql/config .dbt/profiles.yml .config/argocd
.docker/config.json .dockercfg .config/containers/auth.json .config/helm/registry .minikube/profiles
.config/helm/repositories.yaml .terraform.d/credentials.tfrc.json .terraformrc .vault-token
.pulumi/credentials.json .fly/config.yml .config/netlify .netlify/config.json .railway/config.json
.local/share/com.vercel.cli .config/.wrangler .wrangler/config .config/configstore/firebase-tools.json
.supabase/access-token .config/stripe .sentryclirc .config/ngrok .cloudflared .kaggle .modal.toml
.netrc _netrc .authinfo .git-credentials .config/git/credentials .cache/git/credential .config/gh
.git-credential-cache .config/hub .config/glab-cli .config/github-copilot .subversion/auth
.pypirc .config/pypoetry/auth.toml .local/share/uv/credentials .local/share/python_keyring
.cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials .hex/hex.config
.composer/auth.json .config/composer/auth.json .m2/settings-security.xml .sbt/.credentials
.ivy2/.credentials .config/dart/pub-credentials.json .cache/huggingface/token .huggingface/token
.cache/huggingface/stored_tokens .pgpass .pg_service.conf .my.cnf .mylogin.cnf
.gnupg/private-keys-v1.d .gnupg/secring.gpg .gnupg/openpgp-revocs.d .password-store .config/op
.config/sops .config/age .local/share/keyrings .local/share/kwalletd .pki/nssdb/key4.db
.claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .qwen/oauth_creds.json
.local/share/opencode/auth.json .pi/agent/auth.json .omp/agent/agent.db* .config/io.datasette.llm/keys.json
.bash_history .zsh_history .local/share/fish/fish_history .psql_history .mysql_history
.mozilla .thunderbird .config/google-chrome .config/chromium .config/microsoft-edge .config/BraveSoftware
Library/Keychains Library/Cookies Library/Application?Support/Firefox
Library/Application?Support/Google/Chrome Library/Application?Support/com.vercel.cli
Library/Application?Support/pypoetry/auth.toml
"""  # noqa: E501
_XDG = {
    ".config/": "XDG_CONFIG_HOME",
    ".local/share/": "XDG_DATA_HOME",
    ".cache/": "XDG_CACHE_HOME",
}
# Variables that move such a place, with what then lies below the path that they hold.
_MOVED = {
    "AWS_SHARED_CREDENTIALS_FILE": "",
    "AWS_CONFIG_FILE": "",
    "AWS_WEB_IDENTITY_TOKEN_FILE": "",
    "AZURE_CONFIG_DIR": "",
    "CLOUDSDK_CONFIG": "",
    "GOOGLE_APPLICATION_CREDENTIALS": "",
    "KUBECONFIG": "",
    "NETRC": "",
    "PGPASSFILE": "",
    "GH_CONFIG_DIR": "",
    "PASSWORD_STORE_DIR": "",
    "SOPS_AGE_KEY_FILE": "",
    "DOCKER_CONFIG": "config.json",
    "CARGO_HOME": "credentials*",
    "GNUPGHOME": "private-keys-v1.d",
    "HF_HOME": "*token*",
    "CODEX_HOME": "auth.json",
    "CLAUDE_CONFIG_DIR": ".credentials.json",
}
_SSH_PUBLIC = re.compile(r".*\.pub|known_hosts.*|config(\.d)?|allowed_signers|authorized_keys")

# Settings that builds need, which may hold a login too. Each pattern finds that login.
_LINE = r"(?im)^(?![ \t]*[#;]).*(?:{})\w*\"?[ \t]*[:=](?![ \t\"']*\$)[ \t]*\S.*\n?"
_MIXED = {
    ".npmrc": _LINE.format("_auth|_password"),
    ".yarnrc": r"(?im)^.*(?:_auth|_password).*\n?",
    ".yarnrc.yml": _LINE.format("npmAuth"),
    ".config/pnpm/rc": _LINE.format("_auth|_password"),
    ".bundle/config": r'(?m)^BUNDLE_\w+__\w+/?: "(?!https?:)[^"\n]+:[^"\n]+"\n?',
    ".gradle/gradle.properties": _LINE.format("password|token|secret|key"),
    ".m2/settings.xml": r"<(password|passphrase)>(?!\$\{)[^<]+</\1>",
    ".nuget/NuGet/NuGet.Config": r"(?is)<(packageSourceCredentials|apikeys)>.*?</\1>",
}
_MAX_BYTES = 2**20


def credential_places() -> list[Path]:
    """The files and folders that exist now, by their real paths."""
    found = (Path(os.path.realpath(path)) for path in _candidates() if os.path.exists(path))  # noqa: PTH110
    home = Path.home().resolve()
    # A variable may name /dev/null, or the home folder itself.
    return [p for p in found if (p.is_file() or p.is_dir()) and not home.is_relative_to(p)]


def without_logins() -> dict[Path, str]:
    """The settings files that hold a login, each with its text less that login."""
    found = {}
    for name, login in _MIXED.items():
        file = Path.home() / name
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _MAX_BYTES:
                rest, count = re.subn(login, "", file.read_text("utf-8", "replace"))
                if count:
                    found[file] = rest
    return found


def _candidates() -> Iterator[str]:
    home = str(Path.home())
    for name in _PLACES.split():
        yield from _matching(home, name)
        for usual, variable in _XDG.items():
            if name.startswith(usual) and (folder := os.environ.get(variable)):
                yield from _matching(folder, name.removeprefix(usual))
    for variable, below in _MOVED.items():
        for path in filter(os.path.isabs, os.environ.get(variable, "").split(os.pathsep)):
            yield from _matching(path, below) if below else [path]
    with suppress(OSError):  # a key may have any name, and ssh needs the rest to reach a server
        yield from (e.path for e in os.scandir(f"{home}/.ssh") if not _SSH_PUBLIC.fullmatch(e.name))
    yield from map(str, without_logins())


def _matching(folder: str, name: str) -> list[str]:
    if "*" not in name and "?" not in name:
        return [f"{folder}/{name}"]
    return glob.glob(f"{glob.escape(folder)}/{name}")  # noqa: PTH207 - Path.glob can raise
