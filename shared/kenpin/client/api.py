"""The calls that a business system makes."""

import hashlib
import json
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import IO, Any, Literal, Self
from urllib.parse import quote

import httpx

from kenpin.client import transport
from kenpin.client.errors import ClientError, JobFailedError, WaitError
from kenpin.client.models import Batch, BatchFile, CountGroup, FeedPage, Job, Result, Status

Content = str | os.PathLike[str] | bytes | IO[bytes]
Upload = Content | tuple[str, Content]  # a path, bytes or an open file, perhaps with a name

DEFAULT_URL = "http://127.0.0.1:8000"

_LONGEST_WAIT = 25  # seconds in one request, which is less than proxies allow
_FILES_AT_ONCE, _BYTES_AT_ONCE = 50, 16_000_000


class Client:
    """One server. `url` and `key` default to KENPIN_URL and KENPIN_KEY. Threads may share it.

    Every call is safe to repeat, and is repeated for `retry_seconds` while the server is down or busy.
    Further options, such as `verify` or `timeout`, go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        project: str | None = None,
        retry_seconds: float = 60,
        on_retry: Callable[[ClientError], None] | None = None,
        **options: Any,
    ) -> None:
        url = url or os.environ.get("KENPIN_URL") or DEFAULT_URL
        key = (key or os.environ.get("KENPIN_KEY") or "").strip()
        if not key or not key.isascii():
            raise ClientError("An API key is needed: pass it, or set KENPIN_KEY.")
        if not url.lower().startswith(("http://", "https://")):
            raise ClientError(f"The server's address must start with http:// or https://, unlike '{url}'.")
        self.project, self.retry_seconds, self._on_retry = project, retry_seconds, on_retry
        options = {"timeout": httpx.Timeout(120, connect=10)} | options
        self._http = httpx.Client(base_url=f"{url.rstrip('/').removesuffix('/v1')}/v1", **options)
        self._http.headers["Authorization"] = f"Bearer {key}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self,
        image: Upload,
        *,
        reference: str | None = None,
        source: str | None = None,
        expected_counts: Mapping[str, int] | None = None,
        idempotency_key: str | None = None,
        wait: float = 0,
    ) -> Job:
        """Send a photo, and give its job as it stands once the model has answered or `wait` seconds have passed.

        Pass an `idempotency_key` of your own if your program may itself be restarted and send the photo again.
        """
        deadline = time.monotonic() + wait
        counts = None if expected_counts is None else json.dumps(dict(expected_counts))
        fields = _given(project=self.project, reference=reference, source=source, expected_counts=counts)
        form = {"data": fields, "files": {"image": _loaded(image)}, "headers": _once(idempotency_key)}
        job = Job.model_validate(self._call("POST", "/jobs", params={"wait": min(wait, _LONGEST_WAIT)}, **form))
        return self._await(job.id, "first", deadline) if wait > _LONGEST_WAIT and _is_waiting(job) else job

    def job(self, job_id: str) -> Job:
        return Job.model_validate(self._call("GET", _path("jobs", job_id)))

    def wait(self, job: Job | str, until: Literal["first", "final"] = "first", timeout: float | None = None) -> Result:
        """The job's first result or, after any review, its final one. Raises JobFailedError or WaitError."""
        found = self._await(_id(job), until, time.monotonic() + (float("inf") if timeout is None else timeout))
        if found.status == "failed":
            raise JobFailedError(found)
        if found.result is None or (until == "final" and not found.result.final):
            raise WaitError(f"Job {found.id} is still {found.status} after {timeout} s.")
        return found.result

    def revisions(self, job: Job | str) -> list[Result]:
        """Every result that the job has had, the model's first."""
        return [Result.model_validate(item) for item in self._items(_path("jobs", _id(job), "revisions"))]

    def jobs(
        self,
        *,
        status: Status | None = None,
        reference: str | None = None,
        source: str | None = None,
        batch_id: str | None = None,
        label: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Job]:
        """All jobs that fit, the newest first. A time without a zone is this machine's."""
        exact = {"status": status, "reference": reference, "source": source, "batch_id": batch_id, "label": label}
        found = self._items("/jobs", project=self.project, since=since, until=until, limit=200, **exact)
        return map(Job.model_validate, found)

    def events(
        self, cursor: str | None = None, *, types: Sequence[str] = (), since: datetime | None = None, limit: int = 100
    ) -> FeedPage:
        """The events after `cursor`. Handle them, and then store the page's `next_cursor`."""
        query = _given(cursor=cursor, type=list(types), since=since, limit=limit, project=self.project)
        return FeedPage.model_validate(self._call("GET", "/events", params=query))

    def counts(
        self,
        by: Literal["day", "source", "reference", "image", "total"] = "day",
        *,
        first_day: date | None = None,
        last_day: date | None = None,
        label: str | None = None,
        source: str | None = None,
        reference: str | None = None,
        batch_id: str | None = None,
    ) -> Iterator[CountGroup]:
        """Counts per label. Both days are included, and are those of the project's time zone."""
        query = {"from": first_day, "to": last_day, "label": label, "source": source, "reference": reference}
        path = _path("projects", self.project_name(), "counts")
        return map(CountGroup.model_validate, self._items(path, by=by, batch_id=batch_id, limit=500, **query))

    def project_name(self) -> str:
        """The project that photos go to: the client's, or else the one that the server takes for this key."""
        if self.project:
            return self.project
        limited_to = self._call("GET", "/me")["projects"]
        return "default" if not limited_to or "default" in limited_to else str(limited_to[0])

    def submit_batch(
        self,
        files: Iterable[Upload],
        *,
        name: str | None = None,
        reference: str | None = None,
        source: str | None = None,
    ) -> Batch:
        """Send photos or zips of them as one batch, a few at a time."""
        batch = self.open_batch(name=name, reference=reference, source=source)
        self.add_files(batch, files)
        return self.close_batch(batch)

    def open_batch(
        self,
        *,
        name: str | None = None,
        reference: str | None = None,
        source: str | None = None,
        idempotency_key: str | None = None,
    ) -> Batch:
        fields = _given(project=self.project, name=name, reference=reference, source=source, open="true")
        form = {field: (None, text) for field, text in fields.items()}
        return Batch.model_validate(self._call("POST", "/batches", files=form, headers=_once(idempotency_key)))

    def add_files(self, batch: Batch | str, files: Iterable[Upload]) -> None:
        """A file with a name and content that the batch has already is not added again."""
        for group in _groups(_told_apart(map(_loaded, files))):
            self._call("POST", _path("batches", _id(batch), "files"), files=[("files", file) for file in group])

    def close_batch(self, batch: Batch | str) -> Batch:
        return Batch.model_validate(self._call("POST", _path("batches", _id(batch), "close")))

    def batch(self, batch_id: str) -> Batch:
        return Batch.model_validate(self._call("GET", _path("batches", batch_id)))

    def batches(self, *, name: str | None = None) -> Iterator[Batch]:
        return map(Batch.model_validate, self._items("/batches", project=self.project, name=name))

    def batch_files(self, batch: Batch | str, status: Status | Literal["refused"] | None = None) -> Iterator[BatchFile]:
        found = self._items(_path("batches", _id(batch), "files"), status=status, limit=500)
        return map(BatchFile.model_validate, found)

    def wait_for_batch(
        self, batch: Batch | str, until: Literal["first", "final"] = "first", timeout: float | None = None
    ) -> Batch:
        """The batch once the model has answered each photo or, after all reviews, once it has finished."""
        started = time.monotonic()
        while True:
            found, waited = self.batch(_id(batch)), time.monotonic() - started
            if found.status == "finished" or (until == "first" and not found.progress.queued + found.progress.running):
                return found
            if timeout is not None and waited >= timeout:
                raise WaitError(f"Batch {found.id} is still {found.status} after {timeout} s.")
            time.sleep(min(0.1 + waited / 10, 2))

    def _await(self, job_id: str, until: str, deadline: float) -> Job:
        while True:
            query = {"until": until, "wait": min(max(deadline - time.monotonic(), 0), _LONGEST_WAIT)}
            job = Job.model_validate(self._call("GET", _path("jobs", job_id), params=query))
            if time.monotonic() >= deadline or not (_is_waiting(job) or (until, job.status) == ("final", "in_review")):
                return job

    def _items(self, path: str, **query: object) -> Iterator[Any]:
        page = {"next_cursor": None}
        while True:
            page = self._call("GET", path, params=_given(**query, cursor=page["next_cursor"]))
            yield from page["items"] or ()
            if not page["next_cursor"]:
                return

    def _call(self, method: str, path: str, **request: Any) -> Any:
        return transport.call(lambda: self._http.request(method, path, **request), self.retry_seconds, self._on_retry)


def _given(**values: object) -> dict[str, Any]:
    return {
        name: value.astimezone(UTC).isoformat() if isinstance(value, datetime) else value
        for name, value in values.items()
        if value is not None
    }


def _once(key: str | None) -> dict[str, bytes]:
    return {"Idempotency-Key": (key or uuid.uuid4().hex).encode()}


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def _id(thing: Job | Batch | str) -> str:
    return thing if isinstance(thing, str) else thing.id


def _is_waiting(job: Job) -> bool:
    return job.status in ("queued", "running")


def _loaded(upload: Upload) -> tuple[str, bytes]:
    """Read once, so that every retry sends the same bytes."""
    if isinstance(upload, tuple):
        return upload[0], _loaded(upload[1])[1]
    if isinstance(upload, bytes):
        return "photo", upload
    if isinstance(upload, str | os.PathLike):
        return os.fsencode(Path(upload).name).decode(errors="replace"), Path(upload).read_bytes()
    return Path(str(getattr(upload, "name", "photo"))).name, upload.read()


def _told_apart(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """Number the copies of a file, which the server would take for a retry."""
    seen: Counter[tuple[str, bytes]] = Counter()
    for name, content in files:
        seen[identity := (name, hashlib.sha256(content).digest())] += 1
        yield name if seen[identity] == 1 else f"{name} ({seen[identity]})", content


def _groups(files: Iterable[tuple[str, bytes]]) -> Iterator[list[tuple[str, bytes]]]:
    group: list[tuple[str, bytes]] = []
    for file in files:
        group.append(file)
        if len(group) >= _FILES_AT_ONCE or sum(len(content) for _, content in group) >= _BYTES_AT_ONCE:
            yield group
            group = []
    if group:
        yield group
