"""The language servers we know of, and which of them serve a file."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.config.schema import LspSettings


@dataclass(frozen=True)
class Spec:
    name: str
    command: list[str]
    extensions: list[str]
    env: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)

    def serves(self, name: str) -> bool:
        return name.lower().endswith(tuple(self.extensions))


def _spec(name: str, command: str, extensions: str, **options: object) -> Spec:
    return Spec(name, command.split(), extensions.split(), options=options)


_SCRIPTS = ".ts .tsx .mts .cts .js .jsx .mjs .cjs"
BUILT_IN = (  # in order of preference
    _spec("ty", "ty server", ".py .pyi"),
    _spec("basedpyright", "basedpyright-langserver --stdio", ".py .pyi"),
    _spec("pyright", "pyright-langserver --stdio", ".py .pyi"),
    _spec("pylsp", "pylsp", ".py .pyi"),
    _spec(
        "typescript",
        "typescript-language-server --stdio",
        _SCRIPTS,
        disableAutomaticTypingAcquisition=True,
        tsserver={"useSyntaxServer": "never"},  # it answers early, from the one file alone
    ),
    _spec("tsc", "tsc --lsp --stdio", _SCRIPTS),  # from TypeScript 7, which the above cannot use
    _spec("gopls", "gopls", ".go"),
    _spec("rust-analyzer", "rust-analyzer", ".rs"),
    _spec("clangd", "clangd", ".c .h .cc .cpp .cxx .hh .hpp"),
    _spec("jdtls", "jdtls", ".java"),
    _spec("kotlin", "kotlin-language-server", ".kt .kts"),
    _spec("csharp", "csharp-ls", ".cs"),
    _spec("ruby", "ruby-lsp", ".rb"),
    _spec("php", "intelephense --stdio", ".php"),
    _spec("swift", "sourcekit-lsp", ".swift"),
    _spec("lua", "lua-language-server", ".lua"),
    _spec("zig", "zls", ".zig"),
    _spec("bash", "bash-language-server start", ".sh .bash"),
)
_LANGUAGES = {
    extension: language
    for language, extensions in {
        "python": "py pyi",
        "typescript": "ts mts cts",
        "typescriptreact": "tsx",
        "javascript": "js mjs cjs",
        "javascriptreact": "jsx",
        "rust": "rs",
        "c": "h",
        "cpp": "cc cxx hh hpp",
        "kotlin": "kt kts",
        "csharp": "cs",
        "ruby": "rb",
        "shellscript": "sh bash",
        "markdown": "md",
        "yaml": "yml",
    }.items()
    for extension in extensions.split()
}


def language_of(path: Path) -> str:
    extension = path.suffix[1:].lower()
    return _LANGUAGES.get(extension, extension)


def candidates(
    name: str, configured: Mapping[str, LspSettings], env: Mapping[str, str]
) -> list[Spec]:
    """The installed servers for a file name, best first. Configured ones displace the others."""
    built_in = {spec.name: spec for spec in BUILT_IN}
    own = [_merged(built_in.get(n, Spec(n, [], [])), c) for n, c in configured.items()]
    specs = [s for s in own if s.command and s.serves(name) and not configured[s.name].disabled]
    specs = specs or [s for s in BUILT_IN if s.serves(name) and s.name not in configured]
    if not specs:
        raise ToolError(f"No language server is set up for {name}. Use grep and read instead.")
    if installed := [found for spec in specs if (found := _located(spec, env))]:
        return installed
    programs = " or ".join(spec.command[0] for spec in specs)
    raise ToolError(f"{name} needs {programs}, which is not installed. Use grep and read instead.")


def _merged(base: Spec, changes: LspSettings) -> Spec:
    extensions = [f".{each.lower().lstrip('*.')}" for each in changes.extensions]
    return replace(
        base,
        command=changes.command or base.command,
        extensions=extensions or base.extensions,
        env=changes.env,
    )


def _located(spec: Spec, env: Mapping[str, str]) -> Spec | None:
    folders = [{**env, **spec.env}.get("PATH", os.defpath)]
    if spec.command[0] == "ty":  # our `lsp` extra installs it where PATH may not reach
        folders.append(str(Path(sys.executable).parent))
    program = shutil.which(os.path.expanduser(spec.command[0]), path=os.pathsep.join(folders))  # noqa: PTH111
    return replace(spec, command=[program, *spec.command[1:]]) if program else None
