"""Claim a job, run its project's model, and record the result."""

from contextlib import suppress
from functools import lru_cache

import structlog
from sqlalchemy.exc import OperationalError

from kenpin.errors import KenpinError
from kenpin.inference.recording import record
from kenpin.store import intake, job_queue, projects, revisions
from kenpin.store.backend import Backend
from kenpin.store.job_queue import Claim
from kenpin.store.models import Model
from kenpin.vision.detector import CANDIDATE_FLOOR, Detector, Prediction

_MODELS_IN_MEMORY = 4

log = structlog.get_logger(__name__)


class Inference:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._load = lru_cache(_MODELS_IN_MEMORY)(Detector)
        self.time_limit = backend.settings.job_seconds
        with backend.db.read() as connection:
            self._detector(projects.get(connection, projects.DEFAULT).model)

    def step(self, lease_id: str) -> bool:
        db = self._backend.db
        with db.write(durable=False) as connection:
            job = job_queue.claim(connection, lease_id)
            if job is None:
                return False
            project = projects.get(connection, job.project)
        try:
            self._answer(job, project)
        except KenpinError as error:
            log.info("job failed", job_id=job.id, error=str(error))
            with db.write() as connection:
                if job_queue.still_held(connection, job):
                    revisions.fail(connection, job.id, str(error))
        except (OSError, OperationalError):
            with suppress(OperationalError), db.write() as connection:
                job_queue.put_back(connection, job)
            raise
        return True

    def sweep(self) -> None:
        with self._backend.db.write(durable=False) as connection:
            job_queue.recover_abandoned(connection)

    def _answer(self, job: Claim, project: projects.Project) -> None:
        detector = self._detector(project.model)
        prediction = self._predict(detector, job, min(CANDIDATE_FLOOR, project.policy.lowest_confidence))
        record(self._backend.db, job, project, detector.build, prediction)

    def _predict(self, detector: Detector, job: Claim, floor: float) -> Prediction:
        try:
            image = self._backend.files.get(intake.image_key(job.id))
        except FileNotFoundError as error:
            raise KenpinError("The stored image is missing from the data folder.") from error
        return detector.detect(image, floor, self._backend.settings.max_image_pixels)

    def _detector(self, model: Model) -> Detector:
        return self._load(self._backend.files.path(model.file_key), labels=tuple(model.labels))
