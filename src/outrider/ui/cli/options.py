"""Parameters that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Directory = Annotated[
    Path, Parameter(name=["-C", "--directory"], help="The project's folder.", show_default=False)
]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.", show_default=False)]
HERE = Path()
