"""What the model reads, cut to size: command output, files and search results."""
