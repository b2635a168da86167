"""URLs, scope, robots.txt and HTTP."""
