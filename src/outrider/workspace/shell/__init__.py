"""Running shell commands in the sandbox: persistently, once, or in the background."""
