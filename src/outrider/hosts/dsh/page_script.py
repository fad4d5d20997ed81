"""ui/web/page/ as the one classic script that dsh loads into its page.

The files are ES modules, so that editors and the linter follow their imports. They use only
`import { … } from` and `export const|function`, which can be linked without a build tool.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path

PAGE = Path(__file__).parents[2] / "ui/web/page"
_IMPORT = re.compile(r"^import (\{[^}]*\}) from ('.+')$", re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|async function) (\w+))", re.MULTILINE)
_SCRIPT = """\
window.__ModuleLoader__.load({ id: %(name)s, factory(require) {
  const loaded = { 'outrider:data': %(data)s }
  const files = { %(files)s }
  const $import = name => (loaded[name] ??= name in files ? files[name]() : require(name))
  try {
    return $import('./index.js')
  } catch (error) {
    console.error('Outrider:', error) // thrown, it would take the whole page down
    return { apply() {} }
  }
} })
"""


def page_script(name: str, modes: Iterable[str]) -> str:
    data = {
        "MODES": list(modes),
        "STYLE": "".join(path.read_text("utf-8") for path in _files("style/*.css")),
        "TEXTS": {path.stem: json.loads(path.read_bytes()) for path in _files("*.json")},
    }
    files = ",\n".join(map(_as_function, _files("*.js")))
    return _SCRIPT % {"name": json.dumps(name), "data": json.dumps(data), "files": files}


def _files(pattern: str) -> list[Path]:
    return sorted(PAGE.glob(pattern))


def _as_function(path: Path) -> str:
    source = path.read_text("utf-8")
    body = _EXPORT.sub("", _IMPORT.sub(r"const \1 = $import(\2)", source))
    exports = ", ".join(_EXPORT.findall(source))
    return f"'./{path.name}'() {{\n'use strict'\n{body}\nreturn {{ {exports} }}\n}}"
