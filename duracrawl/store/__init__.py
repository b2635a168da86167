"""The database and the segments."""
