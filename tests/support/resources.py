"""One real thing of every kind, in the project `default`, for the tests that call every route.

A route with a new kind of path parameter needs one method here, named as the parameter. Where a parameter's meaning
depends on the word before it, as in /evaluations/{run_id}, name the method `evaluations_run_id`.
"""

import re
from functools import cached_property
from unittest import mock

from fastapi.routing import APIRoute, iter_route_contexts

from kenpin.store import alerts
from kenpin.store.signals import Queue
from tests.support import data_sets
from tests.support.models import scene, things, tiny_model
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, drawn, set_policy
from tests.support.runs import do_runs

PHOTO = scene(*things(SURE))
# No delivery worker runs in these tests, so nothing is ever sent to it.
WEBHOOK_URL = "https://receiver.invalid/kenpin"


def routes_of(app):
    """Method and path of every route, with what destroys last."""
    found = [route for route in iter_route_contexts(app.routes) if isinstance(route.original_route, APIRoute)]
    pairs = [(method, route.path_format) for route in found for method in route.methods]
    return sorted(pairs, key=lambda pair: (pair[0] != "GET", pair[0] == "DELETE", -len(pair[1]), pair))


class Resources:
    name = "default"
    file_name = "report.html"

    def __init__(self, service):
        self._service, self._api = service, service.api
        set_policy(service, audit_rate=0)
        self.reviewer = Reviewer(service, "reviewer-1", role="admin")
        for _, path in routes_of(service.app):
            self.parameters(path)

    def parameters(self, path):
        values = {}
        for before, parameter in re.findall(r"([\w-]*)/(?={(\w+)})", path):
            names = (f"{before.replace('-', '_')}_{parameter}", parameter)
            known = next((name for name in names if hasattr(type(self), name)), None)
            assert known, f"{path} cannot be exercised: add `{parameter}` to Resources in {__file__}"
            values[parameter] = getattr(self, known)
        return values

    def ids(self):
        return {value for value in vars(self).values() if isinstance(value, str)}

    def _made(self, path, **request):
        response = self._api.post(f"/v1/{path}", **request)
        assert response.is_success, response.text
        return response.json()

    def _finished(self, path, queue=Queue.METRICS, **request):
        run = self._made(path, **request)
        do_runs(self._service, queue)
        return run["id"]

    @cached_property
    def job_id(self):
        assert self.webhook_id, "which must be there to get the job's event"
        return self._service.job(SURE, reference="PO-1")["id"]

    @cached_property
    def webhook_id(self):
        return self._made("projects/default/webhooks", json={"url": WEBHOOK_URL})["id"]

    @cached_property
    def event_id(self):
        return self._made(f"webhooks/{self.webhook_id}/test")["event_id"]

    @cached_property
    def batch_id(self):
        return self._made("batches", files={"files": ("a.png", PHOTO)}, data={"open": "true"})["id"]

    @cached_property
    def key_id(self):
        return self._made("keys", json={"name": "a-key"})["id"]

    @cached_property
    def person_id(self):
        return self._made("people", json={"name": "a-person", "projects": ["default"]})["id"]

    @cached_property
    def task(self):
        self._service.job(DOUBTFUL)
        self.reviewer.answer()  # so that there is something to export
        self._service.job(DOUBTFUL)
        return self.reviewer.claim()

    @cached_property
    def review_id(self):
        return self.task["id"]

    @cached_property
    def labelling_id(self):
        assert self.task, "which must be claimed before blind reviews join the queue"
        people = [Reviewer(self._service, name) for name in ("a", "b")]
        batch = self._made("projects/default/labelling-photos", files={"files": ("a.png", PHOTO)})
        self._service.work()
        labelling = self._made("projects/default/labellings", json={"batch_id": batch["id"], "reviewers": ["a", "b"]})
        for person, label in zip(people, ("red", "blue"), strict=True):
            person.answer(drawn((label, 10)))
        return labelling["id"]

    @cached_property
    def disputes_job_id(self):
        assert self.labelling_id
        return self._api.get("/v1/reviews/disputes").json()["items"][0]["job_id"]

    @cached_property
    def dataset_id(self):
        dataset_id = data_sets.upload(self._api, data_sets.labelled_photos(), labelled_by="synthetic")
        do_runs(self._service)
        return self._made(f"datasets/{dataset_id}/freeze")["id"]

    @cached_property
    def run_id(self):
        assert self.dataset_id
        return self._finished("projects/default/evaluations")

    @cached_property
    def agreement_run_id(self):
        assert self.labelling_id
        return self._finished("projects/default/agreements")

    @property
    def agreements_run_id(self):
        return self.agreement_run_id

    @cached_property
    def alert_id(self):
        details = alerts.Details(changes=[alerts.Change("silence", None, 9, 0)], photos_before=[self.job_id])
        with self._service.db.write() as connection:
            return alerts.raise_alert(connection, "default", alerts.AlertKind.SILENCE, details, "dock-3").id

    @cached_property
    def model_id(self):
        model = tiny_model(self._service.backend.settings.data_dir / "other.onnx", ("red", "green", "navy"))
        self._finished("projects/default/models", files={"file": (model.name, model.read_bytes())})
        return self._api.get("/v1/projects/default/models").json()["items"][0]["id"]

    @cached_property
    def promotions_run_id(self):
        assert self.dataset_id
        return self._finished("projects/default/promotions", json={"model_id": self.model_id, "dry_run": True})

    @cached_property
    def trainings_run_id(self):
        """It stays queued, so PyTorch need not be installed."""
        with mock.patch("kenpin.store.trainings.why_unavailable", return_value=None):
            return self._made("projects/default/trainings")["id"]
