"""Queue names and the two ways to run their handlers."""
