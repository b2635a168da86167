"""Talking to Temporal: connecting, names, and the typed stubs of activities."""
