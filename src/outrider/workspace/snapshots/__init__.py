"""Records the files of a workspace, to tell what a turn changed and to take it back."""
