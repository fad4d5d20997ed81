"""Copies of a workspace in which the project runs on the copy's code, with the user's packages."""
