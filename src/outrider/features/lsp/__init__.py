"""A client for language servers: navigation, diagnostics and renaming."""
