"""Several attempts at one task, each in a copy of the folder, of which the tests choose one."""
