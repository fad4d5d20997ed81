"""`outrider import`"""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from outrider.config import keys
from outrider.config.edit import update
from outrider.config.keys import Data, Key
from outrider.config.layers import user_file
from outrider.config.omo import plan_import, saved_settings
from outrider.core.models.route import DEEPSEEK
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory
from outrider.ui.cli.text import one_line, plain

app = App(name="import", help="Import settings from another tool.")


@app.command
def omo(
    file: Path | None = None,
    /,
    *,
    dry_run: Annotated[bool, Parameter(show_default=False)] = False,
    yes: Annotated[bool, Parameter(name=["--yes", "-y"], show_default=False)] = False,
    directory: Directory = HERE,
) -> None:
    """Import oh-my-openagent's settings into your config.toml, keeping its comments.

    It shows what will change and what cannot carry over. In a terminal it asks before writing.

    ```
    outrider import omo --dry-run
    outrider import omo .opencode/oh-my-openagent.jsonc
    ```

    Parameters
    ----------
    file
        The file to read, instead of ~/.config/opencode/oh-my-openagent.jsonc.
    dry_run
        Write nothing.
    yes
        Do not ask.
    """
    plan, saved, target = plan_import(workspace(directory), file), saved_settings(), user_file()
    changes = {key: new for key, new in plan.values.items() if keys.find(saved, key) != new}
    for source in plan.sources:
        print(plain(f"Read {source}"))
    _section(f"Changes to {target}", [_change(saved, *change) for change in changes.items()])
    _section("Not carried over", plan.skipped)
    missing = [f"[providers.{name}]" for name in _absent_providers(plan.values, saved)]
    _section("Models are skipped until you add these to config.toml", missing)
    if not changes:
        print("\nNothing to change.")
    elif dry_run or not (yes or _confirmed()):
        print("\nNothing was written.")
    else:
        update(target, changes, project=False)
        print("\nSaved. `outrider roles` shows the result.")


def _section(title: str, lines: list[str]) -> None:
    if lines:
        print(plain("\n  ".join([f"\n{title}:", *lines])))


def _change(saved: Data, key: Key, new: object) -> str:
    old = keys.find(saved, key)
    was = "" if old is None else f"  (was {one_line(_shown(old), 200)})"
    return f"{keys.dotted(key)} = {_shown(new)}{was}"


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _absent_providers(values: dict[Key, object], saved: Data) -> list[str]:
    models: list[object] = [value for key, value in values.items() if key[-1] == "model"]
    for key, value in values.items():
        models += value if key[-1] == "fallbacks" and isinstance(value, list) else []
    named = {str(model).partition("/")[0] for model in models if "/" in str(model)} - {DEEPSEEK}
    return sorted(name for name in named if keys.find(saved, ("providers", name)) is None)


def _confirmed() -> bool:
    if not sys.stdin.isatty():
        return True
    print("\nWrite these changes? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
