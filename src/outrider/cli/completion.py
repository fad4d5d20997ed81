"""`outrider completion`"""

from typing import Literal

from cyclopts import App

from outrider.cli.app import build

app = App()


@app.default
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a completion script for your shell.

    ```
    outrider completion bash > ~/.local/share/bash-completion/completions/outrider
    outrider completion zsh > ~/.zfunc/_outrider
    outrider completion fish > ~/.config/fish/completions/outrider.fish
    ```

    Parameters
    ----------
    shell
        The shell to write it for.
    """
    print(build().generate_completion(shell=shell))
