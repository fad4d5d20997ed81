"""A command that tests the project, and whose word it has."""

from typing import Literal

from msgspec import Struct


class Suite(Struct, frozen=True):
    command: str
    folder: str = "."  # from the workspace's root
    source: Literal["user", "project", "agent"] = "project"

    @property
    def label(self) -> str:
        return self.command if self.folder == "." else f"cd {self.folder} && {self.command}"
