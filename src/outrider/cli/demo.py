"""`outrider demo`"""

import sys

from cyclopts import App

from outrider.cli.options import Json
from outrider.cli.run import run_task
from outrider.demo import TASK, stage

app = App()
NOTICE = (
    "Demo: the model is scripted, so no key is needed and nothing is spent; the cost shown is\n"
    "what its tokens would cost. The rest is real, on a sample project in a temporary folder.\n"
)


@app.default
def demo(*, json: Json = False) -> int:
    """Watch Outrider fix a sample project, with a scripted model and no key.

    The script's first fix is wrong and it claims success; the check catches that.

    ```
    outrider demo
    ```
    """
    print(f"{NOTICE}\nTask: {TASK}", file=sys.stderr)
    with stage() as project:
        return run_task(TASK, project, json=json)
