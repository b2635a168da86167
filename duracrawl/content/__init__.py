"""From a response's bytes to its title, text and links."""
