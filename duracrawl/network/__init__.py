"""Making one HTTP request safely. Fetch, render and webhooks all go through it."""
