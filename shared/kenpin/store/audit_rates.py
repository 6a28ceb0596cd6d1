"""How likely a job is to be drawn for audit."""

from sqlalchemy import Connection, bindparam, select

from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.tables.quality import NO_SOURCE, alerts

_IS_RAISED = (
    select(alerts.c.audit_until)
    .where(alerts.c.project == bindparam("project"), alerts.c.source == bindparam("source"))
    .where(alerts.c.audit_until > bindparam("now"))
    .limit(1)
)


def raised(rate: float) -> float:
    """The rate after an alert: five times the usual, but never a flood for the reviewers."""
    return min(5 * rate, rate + 0.2, 1)


def audit_probability(connection: Connection, project: Project, source: str | None) -> float:
    """It must never depend on the job's own image or result."""
    rate = project.policy.audit_rate
    if raised(rate) == rate:
        return rate
    asking = {"project": project.name, "source": source or NO_SOURCE, "now": now()}
    return raised(rate) if connection.scalar(_IS_RAISED, asking) else rate
