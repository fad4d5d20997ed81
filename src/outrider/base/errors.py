"""Errors whose message is meant for a person or a model: the cause, then the next step."""


class OutriderError(Exception):
    """Something failed while running. The command line prints it and exits 1."""


class UsageError(OutriderError):
    """Wrong usage or configuration; nothing ran. The command line exits 2."""


class ToolError(OutriderError):
    """A tool call cannot be carried out. The model gets the message as the call's result."""


def describe(error: Exception) -> str:
    """The message, without the number and quoting that Python adds to the system's errors."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
