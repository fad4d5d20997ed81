"""What decides that work is done: test commands, weakened tests and repeating calls."""
