"""Live quality."""
