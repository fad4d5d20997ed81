"""Gives a copy what a snapshot leaves out: installed packages, build output and git's history.

Packages are linked one by one, and whatever among them names the original folder is rewritten to
name the copy: an editable install, a console script, the link to a package of a monorepo.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from outrider.base.paths import git_root
from outrider.workspace.snapshots.ignores import git_folder, is_plain

# The tools make these again, and may not write to the original's.
_REMADE = re.compile(
    r"__pycache__|.*[._-]cache|\.(?:hypothesis|tox|nox|gradle|turbo|next|nyc_output|tap|vite.*|tmp)"
    r"|\.coverage.*|htmlcov|coverage|.*\.(?:pyc|tsbuildinfo)|\.eslintcache"
)
_POINTS_AT_SOURCE = re.compile(r".*\.(?:pth|egg-link)|_+editable_.*\.py")
_MOST_COPIED = 3000, 50 << 20  # files and bytes of one folder of build output; a larger is linked
_MOST_NEIGHBOURS = 10_000, 100 << 20  # files and bytes; more are linked
_SCRIPT_BYTES = 1 << 16
LENDER = "outrider-lender"  # in a worktree's git folder: the checkout whose packages it has


class Borrower:
    def __init__(
        self, source: Path, project: Path, holder: Path, mirror: Path | None = None
    ) -> None:
        self._source, self._top = source, git_root(source) or source
        self._mirror = mirror or holder / (self._top.name or "root")
        self.root = self._mirror / source.relative_to(self._top)
        self.borrowed: list[Path] = []
        # A home folder that is a repository holds far more than the project's neighbours.
        self._whole = not Path.home().is_relative_to(git_root(project) or project)
        tops = (self._top, git_root(project) or project) if self._whole else (source, project)
        names = "|".join(re.escape(str(folder)) for folder in tops)
        self._original = re.compile(rf"(?<![\w./-])(?:{names})(?![\w.-])")

    @classmethod
    def of_worktree(cls, folder: Path) -> "Borrower | None":
        top = git_root(folder)
        if not (top and (top / ".git").is_file() and (mark := git_folder(top) / LENDER).is_file()):
            return None
        lender = Path(os.fsdecode(mark.read_bytes()))
        return cls(lender, lender, top, mirror=top)

    def moved(self, text: str) -> str:
        return self._original.sub(lambda _: str(self._mirror if self._whole else self.root), text)

    def borrow(self, left_out: Iterable[Path]) -> None:
        if self._source != self._top:
            self._surround(self._top, self._tracked() if self._whole else set())
        self.lend(left_out)
        self._history(self._top, self._mirror)

    def lend(self, left_out: Iterable[Path]) -> None:
        for path in left_out:
            target = self.root / path.relative_to(self._source)
            if os.path.lexists(target) or _REMADE.fullmatch(path.name) or _is_compiled(path):
                continue
            with contextlib.suppress(OSError):  # gone since, or unreadable: what needs it will say
                target.parent.mkdir(parents=True, exist_ok=True)
                self._bring(path, target)

    def _bring(self, path: Path, target: Path) -> None:
        if (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists():
            self._shadow(path, target, _leads_to_packages)
        elif path.name == "node_modules":
            self._shadow(path, target, lambda inner: inner.name == ".bin" or inner.name[0] == "@")
        elif path.is_dir() and not path.is_symlink() and _is_small(path):
            shutil.copytree(path, target, symlinks=True)
            return
        else:
            target.symlink_to(path)
        self.borrowed.append(path)

    def _shadow(self, folder: Path, target: Path, enters: Callable[[Path], bool]) -> None:
        target.mkdir()
        for path in folder.iterdir():
            twin = target / path.name
            if path.is_symlink():
                link = str(path.readlink())
                twin.symlink_to(link if self._is_borrowed(link) else self.moved(link))
            elif path.is_dir() and enters(path):
                self._shadow(path, twin, enters)
            elif _names_paths(path):
                twin.write_bytes(os.fsencode(self.moved(os.fsdecode(path.read_bytes()))))
                shutil.copymode(path, twin)
            elif path.name != "__pycache__" and not (
                path.name[0] == "." and _REMADE.fullmatch(path.name)
            ):
                twin.symlink_to(path)

    def _is_borrowed(self, link: str) -> bool:
        """In a copy of a copy, the packages are links already."""
        return any(map(Path(link).is_relative_to, self.borrowed))

    def _surround(self, folder: Path, tracked: set[Path]) -> None:
        """A package inside a repository may need its neighbours, and what is installed above.

        Tracked ones are copied: through a link they would find the original's code, and git would
        list them as deleted.
        """
        for path in folder.iterdir():
            twin = self._mirror / path.relative_to(self._top)
            if path.name == ".git" or path == self._source:
                continue
            if path.name in ("node_modules", ".venv") and path not in tracked:
                self._bring(path, twin)
            elif path in tracked and path.is_symlink():
                twin.symlink_to(self.moved(str(path.readlink())))
            elif path in self._source.parents or (path in tracked and path.is_dir()):
                twin.mkdir(exist_ok=True)
                self._surround(path, tracked)
            elif path in tracked:
                with contextlib.suppress(OSError):  # unreadable: what needs it will say
                    shutil.copy(path, twin)
            elif not _REMADE.fullmatch(path.name):
                twin.symlink_to(path)

    def _tracked(self) -> set[Path]:
        """The repository's files outside the source, with their folders. None if they are many."""
        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--recurse-submodules"]
        listed = subprocess.run(command, cwd=self._top, capture_output=True, check=False).stdout
        inside = f"{self._source.relative_to(self._top)}/"
        names = [n for n in os.fsdecode(listed).split("\0") if n and not n.startswith(inside)]
        if len(names) > _MOST_NEIGHBOURS[0]:
            return set()
        files = {path for name in names if os.path.lexists(path := self._top / name)}
        if sum(path.lstat().st_size for path in files) > _MOST_NEIGHBOURS[1]:
            return set()
        folders = {path.parent for path in files}
        return files.union(folders, *(folder.parents for folder in folders))

    def _history(self, top: Path, mirror: Path) -> None:
        """A repository of its own, which reads the original's objects. So has each submodule."""
        own, twin = git_folder(top), mirror / ".git"
        if not (own / "HEAD").is_file() or mirror.resolve() != mirror or twin.exists():
            return
        with contextlib.suppress(OSError):
            listed = os.fsdecode((top / ".gitmodules").read_bytes())
            for name in filter(is_plain, re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", listed)):
                if (mirror / name).is_dir():
                    self._history(top / name, mirror / name)
        pointer = own / "commondir"
        shared = (own / pointer.read_text().strip()).resolve() if pointer.is_file() else own
        (twin / "objects/info").mkdir(parents=True)
        (twin / "objects/info/alternates").write_text(f"{shared / 'objects'}\n")
        self.borrowed.append(shared / "objects")
        for name in ("refs", "reftable", "info"):
            if (shared / name).is_dir():
                shutil.copytree(shared / name, twin / name, symlinks=True)
        files = [own / "HEAD", own / "index", *own.glob("sharedindex.*")]
        for file in [*files, *(shared / name for name in ("config", "packed-refs", "shallow"))]:
            if file.is_file():
                content = file.read_bytes()
                if file.name == "config":
                    content = re.sub(rb"(?mi)^\s*(?:worktree|bare)\s*=.*\n", b"", content)
                (twin / file.name).write_bytes(content)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        moved = {name: self.moved(value) for name, value in env.items()}
        paths = [*moved.get("PYTHONPATH", "").split(":"), *self._editable(moved.get("PATH", ""))]
        if any(paths):
            moved["PYTHONPATH"] = ":".join(dict.fromkeys(filter(None, paths)))
        # uv would install the project anew. It cannot, over packages that are links.
        return moved | ({"UV_NO_SYNC": "1"} if (self.root / ".venv").exists() else {})

    def _editable(self, search_path: str) -> Iterator[str]:
        """The copy's side of each editable install in an environment outside the project."""
        for prefix in (Path(folder).parent for folder in search_path.split(":") if folder):
            if prefix.is_relative_to(self._mirror):
                continue
            for pattern in ("*.pth", "__editable__*.py"):
                for file in prefix.glob(f"lib/python*/*-packages/{pattern}"):
                    with contextlib.suppress(OSError):
                        text = self.moved(os.fsdecode(file.read_bytes()))
                        for found in re.findall(rf"{re.escape(str(self._mirror))}[^\n'\"]*", text):
                            # A finder names the package, and a .pth file the folder around it.
                            yield found if file.suffix == ".pth" else str(Path(found).parent)


def _leads_to_packages(folder: Path) -> bool:
    if folder.parent.name.endswith("-packages"):
        return False
    return bool(re.fullmatch(r"bin|lib(?:64)?|(?:python|pypy)[\d.t]+|site-packages", folder.name))


def _names_paths(file: Path) -> bool:
    if not file.is_file():
        return False
    if file.name == "pyvenv.cfg" or _POINTS_AT_SOURCE.fullmatch(file.name):
        return True
    script = file.parent.name in ("bin", ".bin") and file.stat().st_size < _SCRIPT_BYTES
    return script and b"\0" not in file.read_bytes()


def _is_compiled(path: Path) -> bool:
    """Such output would pass for up to date, although it was made from other sources."""
    folder = path.parent if path.parent.name == "target" else path
    makers = {"target": ("Cargo.toml", "pom.xml"), "build": ("build.gradle", "build.gradle.kts")}
    return (path / "CMakeCache.txt").exists() or any(
        folder.with_name(name).exists() for name in makers.get(folder.name, ())
    )


def _is_small(folder: Path) -> bool:
    count = size = 0
    for parent, _, names in os.walk(folder):
        count += len(names)
        size += sum(os.lstat(f"{parent}/{name}").st_size for name in names)
        if count > _MOST_COPIED[0] or size > _MOST_COPIED[1]:
            return False
    return True
