"""The Python API, its client, and the sidecar process."""
