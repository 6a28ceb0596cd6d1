"""A prediction, its routing, the model's revision and the reviews that it calls for, stored in one transaction."""

import random

from sqlalchemy import insert

from kenpin.stats.routing import route
from kenpin.store import candidates, job_queue, review_opening, revisions
from kenpin.store.audit_rates import audit_probability
from kenpin.store.database import Database
from kenpin.store.job_queue import Claim
from kenpin.store.projects import Project
from kenpin.store.tables.jobs import predictions
from kenpin.vision.build import Build
from kenpin.vision.detector import Prediction
from kenpin.vision.exposure import brightness_and_sharpness

_INSERT = insert(predictions)


def record(db: Database, job: Claim, project: Project, build: Build, prediction: Prediction) -> None:
    routing = route(project.policy, prediction.candidates, prediction.cap_score, job.expected_counts)
    brightness, sharpness = brightness_and_sharpness(prediction.pixels)
    row = {
        "job_id": job.id,
        "model_id": project.model.id,
        "engine": build.engine,
        "precision": build.precision,
        "cap_score": prediction.cap_score,
        "capped": routing.capped,
        "doubt": routing.doubt,
        "reasons": routing.reasons,
        "brightness": brightness,
        "sharpness": sharpness,
        "candidates": candidates.pack(prediction.candidates),
    }
    with db.write() as connection:
        if not job_queue.still_held(connection, job):
            return
        probability = 0 if job.labelling else audit_probability(connection, project, job.source)
        draw = random.random()
        connection.execute(_INSERT, row | {"audit_probability": probability, "audit_draw": draw})
        final = job.labelling or not routing.reasons
        revisions.append(connection, job.id, routing.detections, final=final, policy_version=project.policy_version)
        if not job.labelling:
            audit_rank = draw / probability if draw < probability else None
            review_opening.open_for_result(connection, job, project, routing, audit_rank)
