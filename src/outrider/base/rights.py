"""How much a session, and one agent in it, may write."""

from typing import Literal

Permission = Literal["read-only", "workspace-write", "full-access"]
# Least first. With "edits" the shell is read-only, and files change through the edit tools alone.
Writes = Literal["nothing", "plans", "edits", "workspace"]
