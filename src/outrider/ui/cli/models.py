"""`outrider models`"""

from typing import Annotated

from cyclopts import App, Parameter

from outrider.config.load import load
from outrider.core.models.choosing import ModelRow, list_models
from outrider.core.models.default import default_route, session_offers
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import print_json, print_table

app = App()


@app.default
def models(
    part: str = "",
    /,
    *,
    everything: Annotated[bool, Parameter(name="--all", show_default=False)] = False,
    json: Json = False,
    directory: Directory = HERE,
) -> None:
    """List the models that you can use, with their windows and prices. No request is sent.

    Prices are US dollars per million tokens. The default model is marked `*`.

    ```
    outrider models
    outrider models opus --all
    ```

    Parameters
    ----------
    part
        Only the models with this in their name.
    everything
        Also list the providers that have no key.
    """
    config = load(workspace(directory))
    rows = [r for r in list_models(config, everything=everything) if part.lower() in r.name.lower()]
    default = default_route(config, session_offers(config)).name
    if json:
        print_json(rows)
    elif rows:
        headings = ["  Model", "Window", "Input", "Cached", "Output", "Takes"]
        print_table(headings, (_cells(row, default) for row in rows))
    elif everything:
        print("No model has that in its name.")
    else:
        lacks = "No model with that in its name has a key" if part else "No provider has a key"
        print(f"{lacks}. `outrider login` saves one; --all lists every model.")


def _cells(row: ModelRow, default: str) -> list[str]:
    rates = (row.price.input, row.price.cached, row.price.output) if row.price else ()
    takes = {"effort": row.efforts, "images": row.images, "(no key)": not row.usable}
    return [
        f"{'*' if row.name == default else ' '} {row.name}",
        f"{row.window:,}",
        *([f"${rate:.4g}" for rate in rates] or ["-"] * 3),
        " ".join(name for name, holds in takes.items() if holds),
    ]
