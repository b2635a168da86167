"""What is wrong with a site, read from what a crawl has stored."""
