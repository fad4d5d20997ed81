"""`outrider config`"""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from outrider.base.errors import UsageError
from outrider.config import keys, layers
from outrider.config.edit import parse_key, parse_value, update
from outrider.config.load import load, masked, origins, project_file, user_file
from outrider.config.schema import Config
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import plain, print_json
from outrider.workspace.sandbox.environment import is_secret

app = App(name="config")
Project = Annotated[
    bool,
    Parameter(help="The project's .outrider/config.toml instead of your own.", show_default=False),
]
Key = Annotated[str, Parameter(help="The setting's name, with dots between tables.")]


@app.default
def show(*, project: Project = False, json: Json = False, directory: Directory = HERE) -> None:
    """Show every setting in force, and the file that decided it. Keys are masked.

    ```
    outrider config
    outrider config get budget_usd
    outrider config set roles.oracle.effort max
    outrider config set check "pytest -q" --project
    outrider config unset model
    ```
    """
    found = origins(workspace(directory))
    if project:
        file = str(_file(directory, project=True))
        found = {key: origin for key, origin in found.items() if origin.source == file}
    if json:
        return print_json({key: origin._asdict() for key, origin in found.items()})
    lines = [(f"{key} = {_spelled(value)}", source) for key, (value, source) in found.items()]
    for line, source in lines:
        print(plain(f"{line:<48}  # {source}"))
    return None


@app.command
def get(key: Key, /, *, json: Json = False, directory: Directory = HERE) -> None:
    """Print one setting or table as it is in force. An unset one prints nothing.

    ```
    outrider config get budget_usd
    outrider config get agents.opencode --json
    ```
    """
    parts = parse_key(key)
    keys.type_of(parts)
    value = keys.find(masked(load(workspace(directory))), parts)
    if json or isinstance(value, dict):
        print_json(value)
    elif value is not None:
        print(plain(value if isinstance(value, str) else _spelled(value)))


@app.command(name="set")
def set_(
    key: Key,
    value: Annotated[str, Parameter(allow_leading_hyphen=True, help="Its new value.")],
    /,
    *,
    project: Project = False,
    directory: Directory = HERE,
) -> None:
    """Change one setting, keeping the file's comments and layout.

    Text needs no quotes, a list may be `a, b`, and a table is written as in TOML:

    ```
    outrider config set budget_usd 2
    outrider config set providers.local '{base_url="http://127.0.0.1:8080/v1", models=["qwen"]}'
    ```
    """
    parts, file = parse_key(key), _file(directory, project=project)
    if len(parts) == 1 and is_secret(parts[0]) and parts[0] not in Config.__struct_fields__:
        raise UsageError(
            "Keys are read from the environment, not from the settings: export DEEPSEEK_API_KEY, "
            "or OUTRIDER_API_KEY for --base-url."
        )
    update(file, {parts: parse_value(value, parts)}, project=project)
    name = keys.dotted(parts)
    print(plain(f"Set {name} in {file}."))
    try:
        origin = origins(workspace(directory)).get(name)
    except UsageError as error:  # the other file's fault, which does not undo this change
        return print(plain(str(error)))
    if origin and origin.source != str(file):
        why = "a project can only tighten limits" if project else "the project's file comes first"
        print(plain(f"Here it is still {_spelled(origin.value)} ({origin.source}): {why}."))
    return None


@app.command
def unset(key: Key, /, *, project: Project = False, directory: Directory = HERE) -> None:
    """Remove one setting or table, so that the value below it applies again.

    ```
    outrider config unset model
    outrider config unset check --project
    ```
    """
    parts, file = parse_key(key), _file(directory, project=project)
    saved = layers.parse(layers.read(file), file) if file.exists() else {}
    if keys.find(saved, parts) is None:
        keys.type_of(parts)  # a misspelt key that is in the file can still be removed
        return print(plain(f"{keys.dotted(parts)} is not set in {file}."))
    update(file, {parts: None}, project=project)
    return print(plain(f"Removed {keys.dotted(parts)} from {file}."))


@app.command
def path(*, project: Project = False, directory: Directory = HERE) -> None:
    """Print where the settings file is, or would be.

    ```
    outrider config path
    outrider config path --project
    ```
    """
    print(_file(directory, project=project))


def _file(directory: Path, *, project: bool) -> Path:
    file = project_file(workspace(directory)) if project else user_file()
    if file is None:
        raise UsageError("The settings of this folder are your own. Leave out --project.")
    return file


def _spelled(value: object) -> str:
    return "(unset)" if value is None else json.dumps(value, ensure_ascii=False)
