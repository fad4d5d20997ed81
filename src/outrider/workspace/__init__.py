"""A project's folder: reading it, editing it, running commands in it and taking that back."""
