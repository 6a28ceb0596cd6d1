"""A job's photo, as browsers get it."""

from collections.abc import Callable
from threading import Semaphore

from fastapi import Response

from kenpin.errors import NotFoundError
from kenpin.store.backend import Backend
from kenpin.store.intake import image_key

UNCHANGING = {"Cache-Control": "private, max-age=3600"}

_decoding = Semaphore(2)  # A large photo takes hundreds of megabytes while it is decoded.


class JpegResponse(Response):
    media_type = "image/jpeg"


def stored_photo(backend: Backend, job_id: str) -> bytes:
    """The bytes that were sent. The caller has checked that the job exists and may be seen."""
    try:
        return backend.files.get(image_key(job_id))
    except FileNotFoundError as error:
        raise NotFoundError(f"The image of job '{job_id}' is missing from the data folder.") from error


def converted_photo(backend: Backend, job_id: str, convert: Callable[[bytes], bytes]) -> bytes:
    with _decoding:
        return convert(stored_photo(backend, job_id))
