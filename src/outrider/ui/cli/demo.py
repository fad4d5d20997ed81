"""`outrider demo`"""

import sys
import textwrap
from shutil import get_terminal_size

from cyclopts import App

from outrider.base.errors import UsageError
from outrider.runtime.client.options import Options
from outrider.ui.cli.demo_project import TASK, stage, team_script
from outrider.ui.cli.options import Json
from outrider.ui.cli.running import run_task
from outrider.ui.cli.web import NoOpen, Port, run_web

app = App()
NOTICE = (
    "Demo: the model is scripted, so no key is needed and nothing is spent; the cost shown is\n"
    "what its tokens would cost. The rest is real, on a sample project in a temporary folder.\n"
)


@app.default
def demo(
    *,
    json: Json = False,
    chat: bool = False,
    web: bool = False,
    no_open: NoOpen = False,
    port: Port = None,
) -> int:
    """Watch Outrider fix a sample project, with a scripted model and no key.

    The script's first fix is wrong and it claims success; the check catches that.

    ```
    outrider demo
    outrider demo --chat
    outrider demo --web
    ```

    Parameters
    ----------
    chat
        Show it in the terminal chat, with subagents at work.
    web
        Show it in the web UI, with subagents at work.
    """
    if json + chat + web > 1:
        raise UsageError("Give only one of --chat, --web and --json.")
    if chat:
        from outrider.ui.chat.start import run_chat

        notice = textwrap.fill(
            f"{NOTICE}Press Enter to send the task.", get_terminal_size().columns
        )
        print(notice, end="\n\n", file=sys.stderr)
        with stage(team_script()) as project:
            return run_chat(directory=project, draft=TASK)
    if web:
        print(f"{NOTICE}\nSend any message in the chat, such as: {TASK}", file=sys.stderr)
        with stage(team_script()) as project:
            return run_web(project, {}, port, no_open=no_open)
    print(f"{NOTICE}\nTask: {TASK}", file=sys.stderr)
    with stage() as project:
        return run_task(TASK, project, Options(), json=json)
