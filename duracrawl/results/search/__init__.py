"""Full-text search of a crawl's sections."""
