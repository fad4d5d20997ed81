"""`outrider completion`"""

from typing import Literal

from cyclopts import App

from outrider.ui.cli.app import build

app = App()
# The library's script only defines its function. This makes it work autoloaded or sourced.
_ZSH = """
if [[ $funcstack[1] == _outrider && $zsh_eval_context[-1] == loadautofunc ]]; then
  _cyclopts_outrider "$@"
else
  compdef _cyclopts_outrider outrider
fi"""


@app.default
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a completion script for your shell.

    For bash and zsh, save it and `source` that file in ~/.bashrc, or in ~/.zshrc after
    `compinit`. fish finds the file below by itself.

    ```
    outrider completion bash > ~/.outrider-completion.bash
    outrider completion zsh > ~/.outrider-completion.zsh
    outrider completion fish > ~/.config/fish/completions/outrider.fish
    ```

    Parameters
    ----------
    shell
        The shell to write it for.
    """
    print(build().generate_completion(shell=shell) + (_ZSH if shell == "zsh" else ""))
