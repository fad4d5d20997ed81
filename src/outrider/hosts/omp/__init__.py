"""Anchoring in Oh My Pi: the extension, its sidecar, and installing them."""
