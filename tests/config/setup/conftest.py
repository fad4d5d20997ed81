from user_files import repo, user  # noqa: F401
