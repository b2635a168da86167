"""Writing a crawl's records out, a chunk at a time."""
