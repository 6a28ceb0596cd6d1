"""The worker that turns a queued image into a stored result."""
