"""How likely a job is to be drawn for audit."""

from sqlalchemy import Connection

from kenpin.store.projects import Project


def audit_probability(connection: Connection, project: Project, source: str | None) -> float:
    """It must never depend on the job's own image or result."""
    return project.policy.audit_rate
