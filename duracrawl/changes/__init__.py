"""Comparing two versions of a page. No I/O."""
