"""What people use: the command line, an editor over ACP, and the web page."""
