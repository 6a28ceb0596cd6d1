"""What the metrics worker does every few seconds, also while a run is in progress."""

from datetime import datetime, timedelta

from sqlalchemy import bindparam, select

from kenpin.metrics.quality import arrivals, bookmarks, sources
from kenpin.store import audit_scores, certificates, retests
from kenpin.store.backend import Backend
from kenpin.store.database import Database
from kenpin.store.ids import first_id_at, now
from kenpin.store.tables.reviews import answers, reviews

CERTIFICATES_EVERY = timedelta(minutes=1)
SILENCE_EVERY = timedelta(minutes=15)

_ANSWERED = (
    select(answers.c.id, reviews.c.job_id)
    .join(reviews, reviews.c.id == answers.c.review_id)
    .where(answers.c.id > bindparam("after"))
    .order_by(answers.c.id)
    .limit(arrivals.AT_ONCE)
)


def sweep(backend: Backend, moment: datetime | None = None) -> None:
    """This runs in the worker's own process, so anything long or large belongs in a run."""
    db, moment = backend.db, moment or now()
    with db.read() as connection:
        marks = bookmarks.read(connection)
    for name, bulk in (("photos", False), ("bulk photos", True)):
        _follow_photos(db, name, bulk, marks.get(name, bookmarks.START))
    _score_answers(db, marks.get("answers", bookmarks.START))
    retests.start_due(db, moment)
    if _is_my_turn(db, marks, "certificates", moment, CERTIFICATES_EVERY):
        has_news = marks.get("answers", bookmarks.START) > marks.get("answers certified", bookmarks.START)
        _check_certificates(db, marks, has_news)
    if _is_my_turn(db, marks, "silence", moment, SILENCE_EVERY):
        sources.listen_for_silence(db, moment)


def _follow_photos(db: Database, name: str, bulk: bool, after: str) -> None:
    with db.read() as connection:
        last = arrivals.last_answered(connection, bulk, after)
        if last is None:
            return
        arrived = arrivals.between(connection, bulk, after, last)
        progresses = [sources.follow(connection, *key, each) for key, each in sorted(arrived.items())]
    with db.write(durable=any(each.alarms for each in progresses)) as connection:
        if bookmarks.move(connection, name, after, last):
            sources.record(connection, progresses)
    audit_scores.refresh(db, [each.photo.id for some in arrived.values() for each in some if each.drawn])


def _score_answers(db: Database, after: str) -> None:
    with db.read() as connection:
        answered = connection.execute(_ANSWERED, {"after": after}).all()
    if answered:
        audit_scores.refresh(db, [row.job_id for row in answered])
        with db.write(durable=False) as connection:
            bookmarks.move(connection, "answers", after, answered[-1].id)


def _check_certificates(db: Database, marks: dict[str, str], has_news: bool) -> None:
    with db.read() as connection:
        names = certificates.certified_projects(connection)
    for name in names:
        certificates.check(db, name, audits=has_news)
    if has_news:
        with db.write(durable=False) as connection:
            before = marks.get("answers certified", bookmarks.START)
            bookmarks.move(connection, "answers certified", before, marks["answers"])


def _is_my_turn(db: Database, marks: dict[str, str], name: str, moment: datetime, every: timedelta) -> bool:
    last = marks.get(name, bookmarks.START)
    if last > first_id_at(moment - every):
        return False
    with db.write(durable=False) as connection:
        return bookmarks.move(connection, name, last, first_id_at(moment))
