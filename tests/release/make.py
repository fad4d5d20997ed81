"""Record what Outrider 0.1.0 stores: `./uv run python tests/release/make.py CHECKOUT`.

CHECKOUT is that release (commit 4cb9037). It needs Chromium. The archive stands for homes that
exist, so make it again only to add a scene, and never to get a failing test to pass.
"""

import getpass
import io
import re
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pyarrow

HERE = Path(__file__).resolve().parent
ROOT = Path("/tmp/outrider-0.1.0")  # it ends up in the files, so it says nothing of the machine
KEPT = ("sessions.json", "projects", "shared", "home/notes_server.py")
HOMES = ("home/.outrider", "home/.dsh", "home/.omp")
# dsh's own identity and secrets, and caches of one build of it. All are made anew when missing.
LEFT_OUT = (".anonymous-user-id", ".credentials.yaml", "dsh/addons", "dsh/minimal")


def record(checkout):
    # Not editable, so that the paths of the package itself lie under ROOT too.
    environment = f"UV_PROJECT_ENVIRONMENT={ROOT / 'venv'}"
    sync = ["./uv", "sync", "--quiet", "--locked", "--no-editable", "--no-compile-bytecode"]
    subprocess.run(["env", environment, *sync], cwd=checkout, check=True)
    python = ROOT / "venv/bin/python"
    version = subprocess.check_output([python, "-P", "-m", "outrider", "--version"], text=True)
    if version.split()[-1] != "0.1.0":
        sys.exit(f"{checkout} is {version.strip()}, not 0.1.0.")
    env = {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "PYTHONPATH": str(checkout / "tests"),
    }
    subprocess.run([python, "-P", HERE / "scenes.py", ROOT], cwd=ROOT, env=env, check=True)


def pack(checkout):
    private = (checkout, HERE, f"{Path.home()}/", sys.base_prefix, socket.gethostname())
    words = (*map(str, private), f"{getpass.getuser()}@")
    telling = re.compile("|".join(map(re.escape, words)).encode())
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as archive:
        tops = [ROOT / name for name in (*KEPT, *HOMES)]
        for path in sorted(path for top in tops for path in (top, *top.rglob("*"))):
            if any(part in str(path) for part in LEFT_OUT):
                continue
            entry = archive.gettarinfo(path, path.relative_to(ROOT))
            entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", 0
            content = path.read_bytes() if entry.isfile() else b""
            if path.suffix == ".zstd":  # kept as text, in which paths can be found and replaced
                content = pyarrow.input_stream(path, compression="zstd").read()
            if found := telling.search(content):
                sys.exit(f"{path} tells of this machine: {found[0].decode()}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    (HERE / "0.1.0.tar.xz").write_bytes(packed.getvalue())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ROOT.mkdir()
    try:
        record(Path(sys.argv[1]).resolve())
        pack(Path(sys.argv[1]).resolve())
    finally:
        shutil.rmtree(ROOT)
