"""Running and watching workers: who is on duty, their logs and metrics, and how many are needed."""
