"""Following sites over time: events, schedules and webhooks."""
