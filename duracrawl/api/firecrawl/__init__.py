"""Firecrawl's v2 API, as a thin layer over `Client`."""
