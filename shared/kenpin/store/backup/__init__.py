"""Backups: one form for both databases and both file stores. docs/backup.md describes it."""
