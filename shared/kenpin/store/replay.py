"""Replaying the audited jobs' candidates under the present rules, to see which limits on doubt can be certified."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, func, select

from kenpin.stats.quality import certification
from kenpin.stats.quality.certification import Audits, Option
from kenpin.stats.quality.scoring import Scores, WrongBy, score
from kenpin.stats.routing import DOUBT_FLOOR, Policy, route
from kenpin.store import candidates
from kenpin.store.audit_answers import audits, looks_of
from kenpin.store.ids import first_id_at, time_of
from kenpin.store.projects import Project
from kenpin.store.tables.core import policies
from kenpin.store.tables.jobs import Status, jobs, predictions
from kenpin.store.tables.quality import Lapse, certificates
from kenpin.store.tables.reviews import State, reviews

MOST_AUDITS = 20_000

_RECENT_JOBS = 100


class ModelBuild(BaseModel):
    model_id: str
    name: str
    sha256: str
    engine: str | None = Field(description="Null until the model has answered one of the project's jobs.")
    precision: str | None


class AuditData(BaseModel):
    audit_rate: float = Field(description="The period's lowest. Only jobs whose draw is under it are used.")
    audits: int = Field(description="The drawn jobs that the bounds rest on.")
    unanswered: int = Field(description="Of those: expired, unusable or still waiting. They count as wrong.")
    left_waiting: int = Field(description="Later drawn jobs, left out until the audits before them are answered.")
    since: datetime | None
    until: datetime | None
    rule_sets: int = Field(description="How many sets of thresholds, labels and audit rate these audits have seen.")


class Offer(BaseModel):
    target: float
    wrong_by: WrongBy
    policy_version: int
    build: ModelBuild
    data: AuditData
    options: list[Option] = Field(description="Review load against error, for each limit on doubt.")
    best: Option | None = Field(description="The certified option that sends the fewest jobs to review.")
    more_audits: int | None = Field(description="About how many more until one is certified. Null: none is in sight.")


def build_in_force(connection: Connection, project: Project) -> ModelBuild:
    """The project's model, as it last ran."""
    answered = select(jobs.c.id).where(jobs.c.project == project.name, jobs.c.revision.is_not(None))
    recent = answered.order_by(jobs.c.id.desc()).limit(_RECENT_JOBS).subquery()
    ran = select(*predictions.c["engine", "precision"]).join(recent, recent.c.id == predictions.c.job_id)
    last = ran.where(predictions.c.model_id == project.model.id).order_by(recent.c.id.desc()).limit(1)
    engine, precision = connection.execute(last).first() or (None, None)
    model = project.model
    return ModelBuild(model_id=model.id, name=model.name, sha256=model.sha256, engine=engine, precision=precision)


def policies_since(connection: Connection, project: Project, version: int) -> dict[int, Policy]:
    """That version and all later ones, with the present model's defaults."""
    later = select(policies.c.version, policies.c.rules).where(policies.c.project == project.name)
    rows = connection.execute(later.where(policies.c.version >= version).order_by(policies.c.version))
    defaults = project.model.confidence, project.model.review_below
    return {number: Policy.model_validate(rules).with_defaults(*defaults) for number, rules in rows}


def offer(connection: Connection, project: Project, target: float, wrong_by: WrongBy) -> Offer:
    build = build_in_force(connection, project)
    rows = _drawn_for(connection, project, build)
    history = policies_since(connection, project, rows[0].policy_version if rows else project.policy_version)
    usable = {version for version, then in history.items() if _tells_of(then, project.policy)}
    rows = [row for row in rows if row.policy_version in usable]
    rates = np.array([history[row.policy_version].audit_rate for row in rows])
    rate, chosen = certification.fullest_period(np.array([row.audit_draw for row in rows]), rates)

    first = rows[0].policy_version if rows else project.policy_version
    rules = [(certification.result_rules(then), then.audit_rate) for n, then in history.items() if n >= first]
    rule_sets = 1 + sum(earlier != later for earlier, later in pairwise(rules))
    rows = [rows[index] for index in chosen]
    replayed, unanswered = _replay(connection, project, rows, wrong_by)
    used, options = certification.options(replayed, target, certification.level_for(rule_sets))
    times = [time_of(row.job_id) for row in rows[:used]]
    return Offer(
        target=target,
        wrong_by=wrong_by,
        policy_version=project.policy_version,
        build=build,
        data=AuditData(
            audit_rate=rate if rows else project.policy.audit_rate,
            audits=used,
            unanswered=sum(unanswered[:used]),
            left_waiting=len(rows) - used,
            since=min(times, default=None),
            until=max(times, default=None),
            rule_sets=rule_sets,
        ),
        options=options,
        best=certification.cheapest(options),
        more_audits=min((each.more_audits for each in options if each.more_audits is not None), default=None),
    )


def _drawn_for(connection: Connection, project: Project, build: ModelBuild) -> Sequence[Row[Any]]:
    """The build's drawn jobs in the order in which it answered them. Those before a contradiction are outdated."""
    contradicted = select(func.max(certificates.c.lapsed_at)).where(certificates.c.lapse == Lapse.AUDITS)
    since = project.whole_since(connection.scalar(contradicted.where(certificates.c.project == project.name)))
    columns = (
        *predictions.c["audit_draw", "cap_score", "candidates"],
        jobs.c.expected_counts,
        reviews.c.policy_version,
    )
    rows = connection.execute(
        audits.add_columns(*columns)
        .where(reviews.c.project == project.name, reviews.c.job_id >= first_id_at(since))
        .where(*(predictions.c[name] == getattr(build, name) for name in ("model_id", "engine", "precision")))
        .order_by(reviews.c.job_id.desc())
        .limit(MOST_AUDITS)
    )
    return sorted(rows, key=lambda row: (row.policy_version, row.job_id))


def _tells_of(then: Policy, present: Policy) -> bool:
    """Whether answers given under one policy hold all that another asks for, and so do its stored candidates."""
    has_labels = then.labels is None or (present.labels is not None and set(present.labels) <= set(then.labels))
    has_candidates = present.lowest_confidence >= min(DOUBT_FLOOR, then.lowest_confidence)
    return has_labels and has_candidates and set(present.extra_labels) <= set(then.extra_labels)


def _replay(
    connection: Connection, project: Project, rows: Sequence[Row[Any]], wrong_by: WrongBy
) -> tuple[Audits, list[bool]]:
    policy, labels = certification.with_limit(project.policy, None), set(project.labels)
    routings = [route(policy, candidates.unpack(row.candidates), row.cap_score, row.expected_counts) for row in rows]
    truths, unanswered = [], []
    for row, looks in zip(rows, looks_of(connection, rows), strict=True):
        answer = looks.model if looks.answer is None else looks.answer
        truths.append(answer[np.array([label in labels for label in answer.labels.tolist()], bool)])
        unanswered.append(looks.answer is None or row.status == Status.FAILED)
    missing = np.array(unanswered, bool)
    replayed = Audits(
        doubt=np.array([each.doubt for each in routings]),
        eligible=np.array([not each.reasons for each in routings], bool),
        wrong=Scores.of(score([each.detections for each in routings], truths)).wrong(wrong_by) | missing,
        waiting=missing & np.array([row.state in (State.PENDING, State.OPEN) for row in rows], bool),
    )
    return replayed, unanswered
