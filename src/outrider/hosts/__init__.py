"""All that knows the shapes of a host program."""
