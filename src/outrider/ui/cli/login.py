"""`outrider login`, and asking which provider to use."""

import getpass
import sys
from collections.abc import Sequence
from pathlib import Path

from cyclopts import App

from outrider.base.errors import UsageError
from outrider.config.load import load
from outrider.core.models import choosing
from outrider.core.models.default import Undecided
from outrider.ui.cli.text import plain

app = App()
_COMMON = 5


@app.default
def login(provider: str | None = None, /) -> None:
    """Save a provider's API key for the terminal, the web UI, editors and the Python API.

    The key is asked for, or read from stdin. It is kept in a file that agents cannot read.

    ```
    outrider login
    outrider login anthropic
    pass show openai | outrider login openai
    ```

    Parameters
    ----------
    provider
        Such as deepseek, anthropic, openai, google or openrouter.
    """
    config = load(Path("/"))
    if provider is None and not sys.stdin.isatty():
        raise UsageError("Name the provider, as in `outrider login anthropic`.")
    if provider is None:
        common = choosing.login_choices(config)[:_COMMON]
        provider = _choose("Which provider? Give its number, or any provider's name.", common)
    name, _ = choosing.key_variable(config, provider)
    prompt = f"Key for {choosing.spoken(name)}: "
    try:
        key = getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.read(9000)
    except (EOFError, UnicodeError):
        key = ""
    print(plain(choosing.login(name, key)))


def decide(undecided: Undecided) -> None:
    """Ask which provider the user's code may go to, and keep the answer. Else raise the error."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise undecided
    answer = _choose("Several providers have keys. Which model should be used?", undecided.models)
    if not answer:
        raise undecided
    model = choosing.find_model(load(Path("/")), answer)
    choosing.keep_default(model)
    print(f"Sessions now use {model}. `outrider config set model` changes that.", file=sys.stderr)


def _choose(question: str, choices: Sequence[str]) -> str:
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    lines = "".join(f"  {number}. {plain(choice)}\n" for number, choice in numbered.items())
    print(f"{question}\n{lines}> ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    return numbered.get(answer, answer)
