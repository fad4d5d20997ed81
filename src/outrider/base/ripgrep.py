"""Where the ripgrep that ships with dsh is."""

from functools import cache


@cache
def program() -> str:
    from deepseek_harness_runtime import bundled_runtime_path

    return f"{bundled_runtime_path()}-rg"
