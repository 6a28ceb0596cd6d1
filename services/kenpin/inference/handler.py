"""Claim a job, run its project's model, and record the result."""

from contextlib import suppress
from functools import lru_cache

import structlog
from sqlalchemy.exc import OperationalError

from kenpin.errors import KenpinError, StorageError
from kenpin.inference.recording import record
from kenpin.store import intake, job_queue, projects, revisions
from kenpin.store.backend import Backend
from kenpin.store.job_queue import Claim
from kenpin.store.models import Model
from kenpin.vision.detector import CANDIDATE_FLOOR, Detector

_MODELS_IN_MEMORY = 4
_READS_OF_ONE_IMAGE = 20  # in a row, before an image that cannot be read stops holding up the queue

log = structlog.get_logger(__name__)


class Inference:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._load = lru_cache(_MODELS_IN_MEMORY)(self._open)
        self._interrupted: Claim | None = None
        self._unreadable = ("", 0)
        self.time_limit = backend.settings.job_seconds
        with backend.db.read() as connection:
            self._detector(projects.get(connection, projects.DEFAULT).model)

    def step(self, lease_id: str) -> bool:
        db = self._backend.db
        self._put_back()
        with db.write(durable=False) as connection:
            job = job_queue.claim(connection, lease_id)
            if job is None:
                return False
            project = projects.get(connection, job.project)
        structlog.contextvars.bind_contextvars(job_id=job.id, request_id=job.request_id)
        try:
            self._answer(job, project)
            log.info("job answered")
        except KenpinError as error:
            log.info("job failed", error=str(error))
            with db.write() as connection:
                if job_queue.still_held(connection, job):
                    revisions.fail(connection, job.id, str(error))
        except (OSError, OperationalError):
            self._interrupted = job
            with suppress(OperationalError):
                self._put_back()
            raise
        return True

    def sweep(self) -> None:
        with self._backend.db.write(durable=False) as connection:
            job_queue.recover_abandoned(connection)

    def _put_back(self) -> None:
        """Tried until it succeeds, so that outages never add up to a failed job."""
        if self._interrupted:
            with self._backend.db.write() as connection:
                job_queue.put_back(connection, self._interrupted)
            self._interrupted = None

    def _answer(self, job: Claim, project: projects.Project) -> None:
        detector = self._detector(project.model)
        floor = min(CANDIDATE_FLOOR, project.policy.lowest_confidence)
        prediction = detector.detect(self._image(job, project.model), floor, self._backend.settings.max_image_pixels)
        record(self._backend.db, job, project, detector.build, prediction)

    def _image(self, job: Claim, model: Model) -> bytes:
        files = self._backend.files
        try:
            return files.get(intake.image_key(job.id))
        except OSError as error:
            # The model's file tells a lost image from a lost storage, which is no reason to fail jobs.
            if not files.exists(model.file_key):
                raise StorageError("The stored files are out of reach. Is their volume mounted?") from error
            if isinstance(error, FileNotFoundError):
                raise KenpinError("The stored image is missing from the data folder.") from error
            job_id, reads = self._unreadable
            self._unreadable = (job.id, reads + 1 if job_id == job.id else 1)
            if self._unreadable[1] >= _READS_OF_ONE_IMAGE:
                raise KenpinError("The stored image cannot be read. `kenpin doctor` checks the storage.") from error
            raise

    def _detector(self, model: Model) -> Detector:
        return self._load(model.file_key, tuple(model.labels))

    def _open(self, file_key: str, labels: tuple[str, ...]) -> Detector:
        detector = Detector(self._backend.files.path(file_key), labels=labels)
        detector.warm_up()
        return detector
