"""Giving jobs outcomes directly, as the reviewers' service would."""

import math
from datetime import datetime
from unittest import mock

from sqlalchemy import select, update

from kenpin.shapes.detections import Detections
from kenpin.store import revisions
from kenpin.store.ids import first_id_at, new_id, now
from kenpin.store.tables.core import accounts
from kenpin.store.tables.events import deliveries
from kenpin.store.tables.jobs import Decider

SURE, DOUBTFUL = 0.9, 0.3


def revise(connection, job_id, *labels, final=True, by=Decider.REVIEWER):
    found = Detections.from_records(
        [{"label": label, "confidence": math.nan, "box": [8, 8, 32, 32]} for label in labels]
    )
    author = None if by == Decider.MODEL else connection.scalar(select(accounts.c.id).limit(1))
    revisions.append(connection, job_id, found, final=final, policy_version=1, decided_by=by, author_id=author)


def decide(service, job, *labels, **how):
    with service.db.write() as connection:
        revise(connection, job["id"], *labels, **how)


def fail(service, job, error="The photo is blurred."):
    with service.db.write() as connection:
        revisions.fail(connection, job["id"], error)


def sent_at(moment):
    """Within this block, photos are taken to arrive at an ISO time."""
    prefix = first_id_at(datetime.fromisoformat(moment))
    return mock.patch("kenpin.store.intake.new_id", side_effect=lambda: prefix + new_id()[13:])


def skip_the_pauses(db):
    """Make every retry due now."""
    with db.write() as connection:
        connection.execute(update(deliveries).where(deliveries.c.state == "pending").values(due_at=now()))


def feed(service, **query):
    return service.api.get("/v1/events", params={"limit": 500} | query).raise_for_status().json()["items"]
