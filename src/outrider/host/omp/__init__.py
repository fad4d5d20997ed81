"""The extension for Oh My Pi, and putting it into the user's omp."""
