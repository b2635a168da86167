"""Telling a receiver of a crawl's end and its changes."""
