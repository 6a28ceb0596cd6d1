"""Accuracy in production: estimates from audits, certified policies, and drift. docs/quality.md has the method."""
