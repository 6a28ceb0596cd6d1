"""The reviewer's API."""

from typing import Annotated

from fastapi import Query, Response

from kenpin.errors import ForbiddenError
from kenpin.review import answering, queue
from kenpin.review.schemas import Held, Receipt, Renewal, Submission, Task
from kenpin.review.tasks import renewal_of, task_of
from kenpin.store import projects
from kenpin.store.tables.core import Role
from kenpin.vision.images import to_jpeg
from kenpin.web.access import Caller, Store, api
from kenpin.web.photos import UNCHANGING, JpegResponse, converted_photo
from kenpin.web.schemas import Page, Text

router = api(Role.REVIEWER, tag="Reviews")

Size = Annotated[int | None, Query(ge=16, le=16_384, description="The most pixels on the longer side.")]


@router.post("/reviews/claim", response_model=Task, responses={204: {"description": "There is no work."}})
def claim_review(caller: Caller, store: Store, project: Text | None = None) -> Task | Response:
    """Take the next review, of one project or of all that the caller may use. Several can be held at once."""
    with store.db.read() as connection:
        if project:
            caller.require(project)
        known = [projects.get(connection, project)] if project else projects.by_name(connection)
    among = {each.name: each for each in known if caller.may_use(each.name)}
    with store.db.write(durable=False) as connection:
        review = queue.claim(connection, caller, list(among.values()))
    if review is None:
        return Response(status_code=204)
    with store.db.read() as connection:
        return task_of(connection, review, among[review.project])


@router.get("/reviews/held")
def list_held_reviews(caller: Caller, store: Store) -> Page[Task]:
    """The reviews on which the caller's leases hold, the first claimed first: where to go on after a reload."""
    with store.db.read() as connection:
        held = [each for each in queue.held_by(connection, caller) if caller.may_use(each.project)]
        return Page[Task](items=[task_of(connection, each, projects.get(connection, each.project)) for each in held])


@router.post("/reviews/{review_id}/submit")
def submit_review(review_id: str, body: Submission, caller: Caller, store: Store) -> Receipt:
    """Answer a review. Sending it again stores nothing more. 409 if the lease was lost, or has another answer."""
    with store.db.write() as connection:
        return answering.submit(connection, review_id, caller, body)


@router.post("/reviews/{review_id}/renew")
def renew_review(review_id: str, body: Held, caller: Caller, store: Store) -> Renewal:
    """Extend the lease. 409 if it was lost."""
    with store.db.write(durable=False) as connection:
        return renewal_of(queue.renew(connection, review_id, caller, body.lease))


@router.post("/reviews/{review_id}/release", status_code=204)
def release_review(review_id: str, body: Held, caller: Caller, store: Store) -> None:
    """Put a review back in the queue."""
    with store.db.write(durable=False) as connection:
        queue.release(connection, review_id, caller, body.lease)


@router.post("/reviews/{review_id}/skip", status_code=204)
def skip_review(review_id: str, body: Held, caller: Caller, store: Store) -> None:
    """Leave a review to the others. It returns to the caller after an hour if nobody has taken it."""
    with store.db.write(durable=False) as connection:
        queue.release(connection, review_id, caller, body.lease, skip=True)


@router.post("/reviews/{review_id}/undo")
def undo_review(review_id: str, caller: Caller, store: Store) -> Task:
    """Take back the caller's last submission. The review returns with that `answer` and a new lease."""
    with store.db.write() as connection:
        review = answering.undo(connection, review_id, caller)
        return task_of(connection, review, projects.get(connection, review.project))


@router.get("/reviews/{review_id}/image", response_class=JpegResponse)
def get_review_image(review_id: str, caller: Caller, store: Store, size: Size = None) -> JpegResponse:
    """The photo as an upright JPEG without metadata, for the review's holder and for administrators."""
    with store.db.read() as connection:
        review = queue.get(connection, review_id, caller)
    if caller.role != Role.ADMIN and review.holder_id != caller.id:
        raise ForbiddenError("Only the one who holds a review may see its image.")
    return JpegResponse(converted_photo(store, review.job_id, lambda photo: to_jpeg(photo, size)), headers=UNCHANGING)
