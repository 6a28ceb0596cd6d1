"""The kenpin command, and the one place where services are wired together."""
