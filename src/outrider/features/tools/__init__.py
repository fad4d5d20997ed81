"""The tools that need no state of their own. Each module has its description beside it."""
