"""Where crawls run: the embedded stack, or a fleet."""
