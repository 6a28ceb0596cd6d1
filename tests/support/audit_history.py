"""Jobs, reviews and audits written straight into the tables, for histories too long to play through the API."""

from collections import defaultdict
from datetime import timedelta

from sqlalchemy import insert

from kenpin.stats.routing import route
from kenpin.store import accounts, candidates, projects, replay
from kenpin.store.ids import first_id_at, now
from kenpin.store.review_results import as_objects
from kenpin.store.tables.jobs import detections, jobs, predictions, revisions
from kenpin.store.tables.reviews import answers, reviews
from kenpin.store.tables.tallies import AMOUNTS, tallies
from kenpin.store.tallies import quarter_of

_IN_ORDER = (jobs, predictions, revisions, detections, reviews, answers, tallies)
_IMAGE = {"media_type": "image/png", "sha256": "0" * 64, "width": 640, "height": 640, "bulk": False, "attempts": 1}


class History:
    """Add jobs, then `write`. Reviewers answer with the truth, under the policy in force when this was made."""

    def __init__(self, db, random, project="default"):
        self.db, self.random, self.rows = db, random, defaultdict(list)
        with db.write() as connection:
            self.project = projects.get(connection, project)
            build = replay.build_in_force(connection, self.project)
            names = [f"reviewer-{self._id(now())}" for _ in range(2)]
            self.people = [accounts.create(connection, name, "reviewer", None, is_person=True).id for name in names]
        self.build = {"model_id": build.model_id, "engine": build.engine or "a", "precision": build.precision or "fp32"}

    def add_photos(self, photos, count, ago=timedelta(0), **job):
        """So many of the photos at random, spread evenly from `ago` up to now."""
        start = now() - ago
        for n, photo in enumerate(self.random.integers(len(photos.truths), size=count)):
            self.add(photos.candidates[photo], photos.truths[photo], start + ago * n / count, **job)
        return self

    def add(self, seen, truth, moment=None, *, audit="answered", source=None, look=(0.5, 0.4), rate=None):
        moment, rate = moment or now(), self.project.policy.audit_rate if rate is None else rate
        job_id, draw, routing = self._id(moment), self.random.random(), route(self.project.policy, seen)
        results = [routing.detections, truth][: 1 + bool(routing.reasons)]
        state = {"status": "done", "revision": len(results), "created_at": moment, "finished_at": moment}
        self.rows[jobs].append({"id": job_id, "project": self.project.name, "source": source, **state, **_IMAGE})
        self.rows[predictions].append(
            {"job_id": job_id, "capped": False, "doubt": routing.doubt, "reasons": routing.reasons, **self.build}
            | {"audit_probability": rate, "audit_draw": draw, "brightness": look[0], "sharpness": look[1]}
            | {"candidates": candidates.pack(seen)}
        )
        for number, result in enumerate(results, 1):
            self._revision(job_id, number, result, moment, final=number == len(results))
        self.rows[tallies].append(
            {"project": self.project.name, "quarter": quarter_of(moment), "source": source, "merged": False}
            | dict.fromkeys(AMOUNTS, 0)
            | {"has_reference": False, "images": 1}
        )
        if routing.reasons:
            self._review(job_id, "review", "answered", 0, 1, truth, moment)
        if draw < rate:
            self._review(job_id, "audit", audit, draw / rate, len(results), truth, moment)
        return job_id

    def write(self):
        with self.db.write() as connection:
            for table in filter(self.rows.get, _IN_ORDER):
                connection.execute(insert(table), self.rows.pop(table))

    def _id(self, moment):
        return f"{first_id_at(moment)}{self.random.integers(2**62):019x}"

    def _revision(self, job_id, number, result, moment, final):
        decided = {"decided_by": "model", "author_id": None}
        if number > 1:
            decided = {"decided_by": "reviewer", "author_id": self.people[0]}
        self.rows[revisions].append(
            {"job_id": job_id, "number": number, "final": final, "created_at": moment, **decided}
            | {"policy_version": self.project.policy_version}
        )
        self.rows[detections] += [
            {"job_id": job_id, "revision": number, "position": position, "label": each["label"]}
            | {"confidence": each["confidence"], **dict(zip(("x1", "y1", "x2", "y2"), each["box"], strict=True))}
            for position, each in enumerate(result.records())
        ]

    def _review(self, job_id, kind, state, rank, prior, truth, moment):
        review_id, answer_id = self._id(moment), self._id(moment) if state == "answered" else None
        self.rows[reviews].append(
            {"id": review_id, "job_id": job_id, "project": self.project.name, "kind": kind, "state": state}
            | {"rank": rank, "policy_version": self.project.policy_version, "prior_revision": prior}
            | {"answer_id": answer_id, "opened_at": moment, "deadline": now() + timedelta(days=3)}
        )
        if answer_id:
            self.rows[answers].append(
                {"id": answer_id, "review_id": review_id, "author_id": self.people[kind == "audit"], "seconds": 5}
                | {"objects": as_objects(truth), "created_at": moment}
            )
