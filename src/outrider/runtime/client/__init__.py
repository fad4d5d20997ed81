"""The asynchronous client under the Python API, the command line and the ACP server."""
