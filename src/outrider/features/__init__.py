"""One behaviour per module. catalog/features.toml lists them by job, in the order they run."""
