"""Thin activities: they heartbeat, call the library and translate its errors."""
