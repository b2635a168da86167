"""A crawl's life: its inputs, start, control, schedules, webhooks and end."""
