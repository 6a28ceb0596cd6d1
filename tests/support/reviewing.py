"""A reviewer at the API of the in-process service."""

import random
from datetime import timedelta

from sqlalchemy import insert, select, update

from kenpin.review import deadlines
from kenpin.store import projects
from kenpin.store.ids import new_id
from kenpin.store.tables.jobs import detections, jobs, predictions, revisions
from kenpin.store.tables.reviews import reviews, rounds, sightings

DOUBTFUL = ("red", 0.4)
SURE = ("red", 0.9)


def set_policy(service, project="default", **rules):
    """A test that leaves no chance in audits gets none in second opinions either."""
    url = f"/v1/projects/{project}/policy"
    if rules.get("audit_rate") in (0, 1) and service.api.get(url).json()["second_opinion_rate"] < 1:
        rules.setdefault("second_opinion_rate", 0)
    return service.api.patch(url, json=rules).raise_for_status().json()


def job_now(service, job):
    return service.api.get(f"/v1/jobs/{job['id']}").json()


class Reviewer:
    def __init__(self, service, name, project=None, role="reviewer"):
        self.api, self.name = service.api, name
        self.headers = service.key(role, project, name, is_person=True)

    def claim(self, **query):
        response = self.api.post("/v1/reviews/claim", params=query, headers=self.headers).raise_for_status()
        return response.json() if response.status_code == 200 else None

    def call(self, action, task, **body):
        sent = {"lease": task["lease"], **body}
        return self.api.post(f"/v1/reviews/{task['id']}/{action}", json=sent, headers=self.headers)

    def submit(self, task, objects=None, **body):
        """Without `objects`, the proposals are accepted."""
        return self.call("submit", task, objects=task["proposals"] if objects is None else objects, **body)

    def answer(self, objects=None, **body):
        """Claim the next review and answer it."""
        task = self.claim()
        response = self.submit(task, objects, **body)
        assert response.status_code == 200, response.text
        return task


def pass_time(service, **span):
    """Move every lease, skip and deadline so much nearer."""
    columns = (reviews.c.lease_expires_at, reviews.c.deadline, rounds.c.deadline, sightings.c.skipped_until)
    with service.db.write() as connection:
        for column in columns:
            for moment in set(connection.scalars(select(column).where(column.is_not(None)))):
                earlier = {column: moment - timedelta(**span)}
                connection.execute(update(column.table).where(column == moment).values(earlier))


def pass_deadline(service):
    pass_time(service, hours=73)
    deadlines.sweep(service.db)


def drawn(*objects):
    """`drawn(("red", 10))` is a red square of 20 pixels whose left edge is at 10."""
    return [{"label": label, "box": [x, 100, x + 20, 120]} for label, x in objects]


def read(service, function, *conditions):
    """Call a reader of `review_sets` on the default project."""
    with service.db.read() as connection:
        return function(connection, projects.get(connection, "default"), *conditions)


def clone_job(db, job_id, copies):
    """Copy a job with its result and its reviews, far faster than the model could make them."""
    tables = (jobs, predictions, revisions, detections, reviews, sightings)
    with db.write() as connection:
        originals = [
            connection.execute(select(table).where(table.c["id" if table is jobs else "job_id"] == job_id)).all()
            for table in tables
        ]
    for start in range(0, copies, 5000):
        ids = [new_id() for _ in range(min(5000, copies - start))]
        with db.write() as connection:
            for table, rows in zip(tables, originals, strict=True):
                if rows := [row._asdict() for row in rows]:
                    connection.execute(insert(table), [_copy(row, each) for each in ids for row in rows])


def _copy(row, job_id):
    if "rank" in row:
        return row | {"job_id": job_id, "id": new_id(), "rank": row["rank"] + random.random()}
    return row | {"job_id" if "job_id" in row else "id": job_id}
