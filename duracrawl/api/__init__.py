"""The HTTP API and the overview page, thin over the client."""
