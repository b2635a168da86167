"""The embedded stack: Temporal and a worker on this machine, under a supervisor."""
