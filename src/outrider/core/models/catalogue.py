"""dsh's catalogue of hosted providers and their models, read out of its executable.

Asking dsh would take a second and a process. Where each provider's entry lies is kept on disk,
and a run on DeepSeek alone never comes here.
"""

import mmap
import re
import struct
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.paths import home

_DATA = re.compile(r".*/@earendil-works/pi-ai/dist/providers/data/([\w-]+)\.json")
_ADAPTER = "/@deepseek-ai/dsh-llm-pi-ai/lib/index.js"


class Rates(msgspec.Struct, frozen=True, rename="camel"):
    """US dollars per million tokens. A zero means that none is stated."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    input_tokens_above: int = 0
    tiers: tuple["Rates", ...] = ()


class CatalogueModel(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    api: str
    type: str = "chat"
    base_url: str = ""
    context_window: int = 0
    max_tokens: int = 0
    input: tuple[str, ...] = ()
    reasoning: bool = False
    thinking_level_map: dict[str, str | None] = {}
    cost: Rates = Rates()
    compat: dict[str, Any] = {}


class Vendor(msgspec.Struct, frozen=True):
    variable: str  # holds its key
    address_variables: list[str]  # where there are any, a key alone is not enough
    addresses: list[str]
    span: tuple[int, int]  # of its models in the executable


class _Manifest(msgspec.Struct):
    offsets: dict[str, tuple[int, int]]


@cache
def vendors() -> dict[str, Vendor]:
    """The providers that take a key, by dsh's names for them."""
    status = _executable().stat()
    kept = home() / "cache" / f"catalogue-{status.st_size}-{status.st_mtime_ns}.json"
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(kept.read_bytes(), type=dict[str, Vendor])
    found = _index()
    with suppress(OSError):  # it is only a cache
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        kept.parent.mkdir(exist_ok=True)
        replace_file(kept, msgspec.json.encode(found))
    return found


@cache
def models(vendor: str) -> dict[str, CatalogueModel]:
    """Empty for a name that the catalogue lacks."""
    return _models(vendors()[vendor].span) if vendor in vendors() else {}


def _executable() -> Path:
    from deepseek_harness_runtime import bundled_runtime_path

    return Path(bundled_runtime_path())


def _read(span: tuple[int, int]) -> bytes:
    with _executable().open("rb") as file:
        file.seek(span[0])
        return file.read(span[1])


def _models(span: tuple[int, int]) -> dict[str, CatalogueModel]:
    by_api = msgspec.json.decode(_read(span), type=dict[str, dict[str, CatalogueModel]])
    return {m.id: m for listed in by_api.values() for m in listed.values() if m.type == "chat"}


def _index() -> dict[str, Vendor]:
    files = _files()
    source = _read(next(span for name, span in files.items() if name.endswith(_ADAPTER))).decode()
    table = source.partition("const PROVIDER_DATA = {")[2].partition("\n};")[0]
    entries = dict(re.findall(r'"([\w-]+)": \{([^}]*)\}', table))
    spans = {found[1]: span for name, span in files.items() if (found := _DATA.fullmatch(name))}
    index = {}
    for name, entry in entries.items():
        keys = sorted(_listed("env", entry), key=lambda each: not each.endswith("_API_KEY"))
        if keys and (served := _models(spans[name])):
            addresses = sorted({model.base_url for model in served.values()} - {""})
            index[name] = Vendor(keys[0], _listed("baseURLEnv", entry), addresses, spans[name])
    return index


def _listed(field: str, entry: str) -> list[str]:
    return re.findall(r"\w+", entry.partition(f"{field}: [")[2].partition("]")[0])


def _files() -> dict[str, tuple[int, int]]:
    """Node stores each asset of an executable as: length of its name, name, size, bytes."""
    manifest, archive = (
        struct.pack("<Q", len(name)) + name for name in (b"__pkg_manifest__", b"__pkg_archive__")
    )
    with (
        _executable().open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
    ):
        at = image.rfind(manifest) + len(manifest)
        (size,) = struct.unpack("<Q", image[at : at + 8])
        offsets = msgspec.json.decode(image[at + 8 : at + 8 + size], type=_Manifest).offsets
        start = image.find(archive) + len(archive) + 8
    return {name: (start + offset, length) for name, (offset, length) in offsets.items()}
