"""The globs that scope a rule, read as their authors mean them."""

import re
from functools import lru_cache

MAX_LENGTH = 1000
MAX_EXPANSIONS = 200
# Matching backtracks, so a pattern with many wildcards could take for ever.
MAX_STARS = 4
MAX_WILDCARDS = 7


def matches(patterns: tuple[str, ...], names: set[str]) -> bool:
    """Whether a file, known by these relative paths, is in scope. `!` excludes.

    ValueError if a pattern is too complex to match safely.
    """
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return (not wanted or _any(wanted, names)) and not _any(unwanted, names)


def _any(patterns: list[str], names: set[str]) -> bool:
    return any(
        regex.match(name) for pattern in patterns for regex in _compile(pattern) for name in names
    )


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> list[re.Pattern[str]]:
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    refusal = ValueError(f"the glob `{pattern[:60]}` is too complex. Split it into simpler ones")
    if len(pattern) > MAX_LENGTH:
        raise refusal
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX
    try:
        regexes, _ = glob.translate(_spell_out(pattern), flags=flags, limit=MAX_EXPANSIONS)
        if any(r.count("[^/]*?") > MAX_STARS or r.count("*?") > MAX_WILDCARDS for r in regexes):
            raise refusal
        return [re.compile(regex) for regex in regexes]
    except (PatternLimitException, RecursionError, re.error):
        raise refusal from None


def _spell_out(pattern: str) -> list[str]:
    """As in .gitignore, a bare name matches at any depth and a folder covers what is in it."""
    pattern = re.sub(r"\\(?![][(){}])", "/", pattern)  # Windows separators, but not escapes
    pattern = re.sub(r"\{[^{}]*\}", lambda braces: re.sub(r",\s+", ",", braces[0]), pattern)
    if "/" not in pattern.rstrip("/"):
        pattern = f"**/{pattern}"
    pattern = pattern.removeprefix("./").lstrip("/")
    if pattern.endswith("/"):
        return [f"{pattern}**"]
    return [pattern] if "*" in pattern.rpartition("/")[2] else [pattern, f"{pattern}/**"]
