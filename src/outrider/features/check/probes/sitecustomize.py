"""Python loads this at start-up. It waits for a test runner to be imported."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any

_DOCTEST = "import doctest, outrider_unittest as o; o.expect(); raise SystemExit(doctest._test())"


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> Any:
        if fullname == "doctest" and fullname not in sys.modules:  # as `python -m doctest`
            return compile(_DOCTEST, self.path, "exec")
        return super().get_code(fullname)

    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        if "OUTRIDER_REPORTS" not in os.environ:
            return
        if module.__name__ == "_pytest.config":
            module.default_plugins = (*module.default_plugins, "outrider_pytest")
            return
        import outrider_unittest  # type: ignore[import-not-found]

        getattr(outrider_unittest, f"watch_{module.__name__}")(module)
        if _calls_main(sys.argv[0]):
            outrider_unittest.expect()


def _calls_main(script: str) -> bool:
    try:
        with open(script, "rb") as file:  # noqa: PTH123 (pathlib would slow every start)
            return b"unittest.main(" in file.read()
    except OSError:
        return False


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ("_pytest.config", "unittest", "doctest"):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.origin)
        return spec


def _load_the_usual_one() -> None:
    here = __file__.rpartition("/")[0]
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if "OUTRIDER_REPORTS" in os.environ:
    sys.meta_path.insert(0, _Finder())
_load_the_usual_one()
