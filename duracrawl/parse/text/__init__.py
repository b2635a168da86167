"""The text of a page: which part of it is content, and how that is written. `extraction.py` is the way in."""
