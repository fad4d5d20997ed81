"""Finds installed packages that were edited by hand, or that stand in for the project's code."""

import base64
import contextlib
import csv
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path


def installed(folders: Iterable[Path]) -> list[Path]:
    """The folders of packages that belong to these folders of the project."""
    patterns = ("node_modules", *(f"{v}/lib/*/site-packages" for v in (".venv", "venv", "env")))
    return sorted({p for folder in folders for pattern in patterns for p in folder.glob(pattern)})


def patched(packages: Iterable[Path], since: float) -> list[Path]:
    found: list[Path] = []
    for folder in packages:
        with contextlib.suppress(OSError):
            if recent := list(_changed(str(folder), since)):
                by_hand = _in_node if folder.name == "node_modules" else _in_python
                found += by_hand(folder, recent, since)
    return found


def shadowed(packages: Collection[Path], changed: Iterable[Path]) -> list[Path]:
    """Modules under `src` of which other versions are installed, as after `pip install .`."""
    return [
        file
        for file in changed
        for src in file.parents
        if src.name == "src" and file.suffix == ".py" and file.is_file()
        for twin in (folder / file.relative_to(src) for folder in packages)
        if twin.is_file() and twin.read_bytes() != file.read_bytes()
    ]


def _changed(folder: str, since: float) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == "__pycache__" or (entry.name[0] == "." and entry.name != ".pnpm"):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _changed(entry.path, since)
            elif not entry.is_symlink() and entry.stat().st_ctime > since:
                yield Path(entry.path)


def _in_python(folder: Path, recent: list[Path], since: float) -> Iterator[Path]:
    """An installer lists each file that it writes, with a digest."""
    digests = {
        row[0]: row[1]
        for record in folder.glob("*.dist-info/RECORD")
        for row in csv.reader(record.read_text(errors="replace").splitlines())
        if row[1:]
    }
    made_now = (folder.parents[2] / "pyvenv.cfg").stat().st_mtime > since
    for file in (file for file in recent if file.suffix in (".py", ".pth")):
        listed = digests.get(str(file.relative_to(folder)))
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).rstrip(b"=")
        if listed is None:
            if not (made_now or file.name == "easy-install.pth") and file.stat().st_mtime > since:
                yield file
        elif listed.startswith("sha256=") and listed != f"sha256={digest.decode()}":
            yield file


def _in_node(folder: Path, recent: list[Path], since: float) -> Iterator[Path]:
    """An installer writes a whole package, and its own list of packages last."""
    lists = (folder / name for name in (".package-lock.json", ".modules.yaml", ".yarn-integrity"))
    last = max(
        [
            since,
            *(
                file.stat().st_mtime + 1
                for file in lists
                if file.exists() and file.stat().st_mtime > since
            ),
        ]
    )
    for file in recent:
        manifests = (p / "package.json" for p in file.parents if folder in p.parents)
        manifest = next(filter(Path.exists, manifests), None)
        whole = last == since and manifest and manifest != file and manifest.stat().st_ctime > since
        source = file.suffix in (".js", ".cjs", ".mjs", ".ts", ".json")
        if source and not whole and file.stat().st_mtime > last:
            yield file
