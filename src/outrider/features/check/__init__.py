"""What decides that work is done: the project's tests, run now and compared with before."""
