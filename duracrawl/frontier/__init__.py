"""Which URL is fetched when, and what becomes of it."""
