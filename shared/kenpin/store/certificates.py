"""Certificates: issuing one with its policy, and finding that it no longer holds."""

from dataclasses import asdict
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field, computed_field
from sqlalchemy import Connection, insert, select, update

from kenpin.errors import ConflictError
from kenpin.stats.estimate import CONFIDENCE_LEVEL
from kenpin.stats.quality import bounds, certification
from kenpin.stats.quality.certification import Option
from kenpin.stats.quality.scoring import Scores, WrongBy
from kenpin.store import alerts, audit_scores, projects, replay
from kenpin.store.database import Database
from kenpin.store.ids import new_id, now
from kenpin.store.projects import Project
from kenpin.store.replay import AuditData, ModelBuild, Offer
from kenpin.store.tables.core import accounts
from kenpin.store.tables.quality import AlertKind, Lapse, certificates


class Certificate(BaseModel, from_attributes=True):
    """At most `target` of the images that this build accepts under this policy version are wrong."""

    id: str
    project: str
    target: float = Field(examples=[0.02])
    wrong_by: WrongBy
    confidence_level: float = CONFIDENCE_LEVEL
    policy_version: int
    build: ModelBuild
    data: AuditData
    option: Option
    author: str
    created_at: datetime
    lapse: Lapse | None = Field(description="Why it no longer holds.")
    lapsed_at: datetime | None = Field(description="When that was noticed.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def in_force(self) -> bool:
        return self.lapse is None


_ALL = select(certificates, accounts.c.name.label("author")).join(accounts).order_by(certificates.c.id.desc())
_in_force = certificates.c.lapse.is_(None)


def newest_first(connection: Connection, project: str, before: str | None = None, limit: int = 50) -> list[Certificate]:
    older = [certificates.c.id < before] if before else []
    rows = connection.execute(_ALL.where(certificates.c.project == project, *older).limit(limit))
    return [Certificate.model_validate(row) for row in rows]


def certified_projects(connection: Connection) -> list[str]:
    return list(connection.scalars(select(certificates.c.project).where(_in_force)))


def issue(connection: Connection, name: str, offer: Offer, author_id: str) -> Certificate:
    """Put the offer's best option in force."""
    if offer.best is None:
        advice = "Too many of the audited images are wrong or unanswered, even among the surest."
        if offer.more_audits is not None:
            advice = f"It needs about {offer.more_audits:,} more audits."
        raise ConflictError(f"No policy can be certified for at most {offer.target * 100:g}% wrong images. {advice}")
    written = projects.lock_policy(connection, name)
    project = projects.get(connection, name)
    if (project.policy_version, project.model.id) != (offer.policy_version, offer.build.model_id):
        raise ConflictError("The policy or the model has just changed. Ask again.")
    if (wanted := certification.with_limit(written, offer.best.max_doubt)) != written:
        projects.set_policy(connection, name, wanted, author_id)
    replaced = update(certificates).where(certificates.c.project == name, _in_force)
    connection.execute(replaced.values(lapse=Lapse.REPLACED, lapsed_at=now()))
    stated = offer.model_dump(mode="json", include={"target", "wrong_by", "build", "data"})
    stated |= {"option": asdict(offer.best), "policy_version": projects.get(connection, name).policy_version}
    connection.execute(
        insert(certificates).values(id=new_id(), project=name, author_id=author_id, created_at=now(), **stated)
    )
    return newest_first(connection, name, limit=1)[0]


def check(db: Database, name: str, *, audits: bool) -> Certificate | None:
    """The newest certificate, lapsed if what it names has changed or, with `audits`, if they contradict it."""
    with db.read() as connection:
        newest = next(iter(newest_first(connection, name, limit=1)), None)
        if newest is None or newest.lapse:
            return newest
        project = projects.get(connection, name)
        lapse = _what_changed(connection, project, newest)
    if lapse is None and audits and _is_contradicted(db, project, newest):
        lapse = Lapse.AUDITS
    if lapse is None:
        return newest
    with db.write() as connection:
        ending = update(certificates).where(certificates.c.id == newest.id, _in_force)
        if connection.execute(ending.values(lapse=lapse, lapsed_at=now())).rowcount:
            details = alerts.Details(certificate_id=newest.id, lapse=lapse)
            alerts.raise_alert(connection, name, AlertKind.CERTIFICATE, details)
        return newest_first(connection, name, limit=1)[0]


def _what_changed(connection: Connection, project: Project, certificate: Certificate) -> Lapse | None:
    if replay.build_in_force(connection, project) != certificate.build:
        return Lapse.MODEL
    then, *later = map(
        certification.routing_rules, replay.policies_since(connection, project, certificate.policy_version).values()
    )
    return Lapse.RULES if any(rules != then for rules in later) else None


def _is_contradicted(db: Database, project: Project, certificate: Certificate) -> bool:
    """By the audits of the jobs accepted since. Draws that only a source's raised rate let in would skew them."""
    jobs, _ = audit_scores.of_period(db, project.name, project.whole_since(certificate.created_at), now())
    with db.read() as connection:
        history = replay.policies_since(connection, project, certificate.policy_version)
    rates = {version: policy.audit_rate for version, policy in history.items()}
    heard = [
        job for job in jobs if job.answer_id and not job.drawn.routed and job.draw < rates.get(job.policy_version, 0)
    ]
    heard.sort(key=lambda job: job.answer_id or "")
    wrong = Scores.of([job.drawn.model for job in heard]).wrong(certificate.wrong_by)
    unusable = np.array([job.unusable for job in heard], bool)
    return bounds.contradicts(certificate.target, wrong | unusable, certification.RISK)
