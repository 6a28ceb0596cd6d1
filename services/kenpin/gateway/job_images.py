"""A job's photo: as it was sent, for display, and with its result drawn."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Response

from kenpin.errors import NotFoundError
from kenpin.gateway.jobs import PathJob
from kenpin.store.tables.core import Role
from kenpin.vision.images import to_jpeg
from kenpin.web.access import Store, api
from kenpin.web.photos import UNCHANGING, JpegResponse, converted_photo, stored_photo

router = api(Role.CLIENT, tag="Jobs")

Size = Annotated[int | None, Query(ge=16, le=16_384, description="The most pixels on the longer side.")]


@router.get("/jobs/{job_id}/image", response_class=Response, responses={200: {"content": {"image/*": {}}}})
def get_image(job: PathJob, store: Store) -> Response:
    """The photo, byte for byte as it was sent."""
    name = {"Content-Disposition": f"inline; filename*=UTF-8''{quote(job.filename or job.id, safe='')}"}
    return Response(stored_photo(store, job.id), media_type=job.media_type, headers=UNCHANGING | name)


@router.get("/jobs/{job_id}/preview", response_class=JpegResponse)
def get_preview(job: PathJob, store: Store, size: Size = None) -> JpegResponse:
    """The photo as an upright JPEG without metadata."""
    return JpegResponse(converted_photo(store, job.id, lambda photo: to_jpeg(photo, size)), headers=UNCHANGING)


@router.get("/jobs/{job_id}/drawn", response_class=JpegResponse)
def get_drawn_image(job: PathJob, store: Store, size: Size = None) -> JpegResponse:
    """The photo with the newest result's boxes and labels."""
    from kenpin.vision.drawing import draw

    if job.result is None:
        raise NotFoundError(f"Job '{job.id}' is {job.status} and has no result.")
    found = job.result.columns()
    return JpegResponse(converted_photo(store, job.id, lambda photo: draw(photo, found, size)))
