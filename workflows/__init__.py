"""The story of a crawl. Workflows decide and wait; they hold no data."""
