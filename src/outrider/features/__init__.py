"""One behaviour per module. A mode lists the modules that are on."""
