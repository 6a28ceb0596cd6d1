import io
import random
from concurrent.futures import ThreadPoolExecutor

from PIL import Image
from sqlalchemy import func, select, update

from kenpin.review import answering, queue
from kenpin.review.schemas import Submission
from kenpin.store import accounts, projects, review_opening
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.reviews import answers, reviews
from tests.support.fixtures import on_both_databases
from tests.support.models import scene, things
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, clone_job, job_now, pass_time, set_policy


def test_only_doubtful_results_reach_a_person_and_each_says_why(service, a):
    set_policy(service, guidelines="Count whole boxes.", extra_labels=["dent"], review_empty=True, max_doubt=1.2)
    service.job(SURE)
    assert a.claim() is None

    job = service.job(SURE, ("blue", 0.4), ("green", 0.15), ("green", 0.03))
    task = a.claim()
    assert (task["job_id"], task["kind"], task["reasons"]) == (job["id"], "review", ["low_confidence"])
    assert [(each["label"], each["doubtful"]) for each in task["proposals"]] == [("red", False), ("blue", True)]
    assert [round(each["confidence"], 2) for each in task["near_misses"]] == [0.15]
    assert (task["labels"], task["guidelines"]) == (["red", "green", "blue", "dent"], "Count whole boxes.")

    service.job()
    assert a.claim()["reasons"] == ["empty"]
    service.job(*[("red", 0.55)] * 3)
    assert a.claim()["reasons"] == ["doubt"]
    service.job(SURE, expected_counts='{"red": 2}')
    assert a.claim().items() >= {"reasons": ["count_mismatch"], "expected_counts": {"red": 2}}.items()


@on_both_databases
def test_twenty_reviewers_drain_2000_reviews_with_none_lost_and_none_handed_out_twice(service):
    clone_job(service.db, service.job(DOUBTFUL)["id"], 1999)
    with service.db.write() as connection:
        people = [accounts.create(connection, f"reviewer-{n}", "reviewer", is_person=True) for n in range(20)]
        project = projects.get(connection, "default")

    def claim(person):
        with service.db.write(durable=False) as connection:
            return queue.claim(connection, person, [project])

    def drain(person):
        handed = []
        while review := claim(person):
            with service.db.write(durable=False) as connection:
                answering.submit(connection, review.id, person, Submission(lease=review.lease, objects=[]))
            handed.append(review.id)
        return handed

    with ThreadPoolExecutor(20) as pool:
        handed = [review_id for share in pool.map(drain, people) for review_id in share]
    assert len(handed) == len(set(handed)) == 2000
    with service.db.read() as connection:
        assert connection.scalar(select(func.count()).select_from(answers)) == 2000
        assert connection.scalar(select(func.count()).where(jobs.c.status == "done", jobs.c.revision == 2)) == 2000


@on_both_databases
def test_reviewers_who_ask_at_once_get_different_tasks(service, a, b):
    clone_job(service.db, service.job(DOUBTFUL)["id"], 7)
    with ThreadPoolExecutor(8) as pool:
        tasks = list(pool.map(Reviewer.claim, [a, b] * 4))
    assert len({task["id"] for task in tasks}) == 8
    assert a.claim() is None
    held = service.api.get("/v1/reviews/held", headers=a.headers).json()["items"]
    assert {task["id"] for task in held} == {task["id"] for task in tasks[::2]}


def test_one_reviewer_cannot_hold_the_whole_queue(service, a, monkeypatch):
    monkeypatch.setattr(queue, "MAX_HELD", 2)
    clone_job(service.db, service.job(DOUBTFUL)["id"], 2)
    first, _ = a.claim(), a.claim()
    assert service.api.post("/v1/reviews/claim", headers=a.headers).status_code == 409
    a.submit(first)
    assert a.claim()


@on_both_databases
def test_a_lease_that_ran_out_is_good_until_somebody_else_takes_the_review(service, a, b):
    service.job(DOUBTFUL)
    task = a.claim()
    pass_time(service, minutes=6)
    assert a.call("renew", task).json()["lease_seconds"] > 290
    assert b.claim() is None
    pass_time(service, minutes=6)
    assert a.submit(task).status_code == 200

    job = service.job(DOUBTFUL)
    task = a.claim()
    pass_time(service, minutes=6)
    taken = b.claim()
    assert taken["id"] == task["id"]
    assert [a.submit(task).status_code, a.call("renew", task).status_code, a.submit(taken).status_code] == [409] * 3
    assert b.submit(taken).status_code == 200
    assert job_now(service, job)["result"]["author"] == "b"


@on_both_databases
def test_a_released_review_keeps_its_place_and_a_skipped_one_avoids_its_skipper_for_an_hour(service, a, b):
    first, second = service.job(DOUBTFUL), service.job(DOUBTFUL)
    assert a.call("release", a.claim()).status_code == 204
    task = a.claim()
    assert task["job_id"] == first["id"]
    assert a.call("skip", task).status_code == 204
    assert a.submit(task).status_code == 409
    assert a.answer()["job_id"] == second["id"]
    assert a.claim() is None
    b.call("skip", b.claim())
    pass_time(service, minutes=61)
    assert a.claim()["job_id"] == first["id"]


def test_the_urgent_go_first_but_nothing_waits_for_ever(service, a):
    old = service.job(("red", 0.26))
    with service.db.write() as connection:
        connection.execute(update(reviews).values(rank=reviews.c.rank - 2 * 3600))
    mild, worse = service.job(DOUBTFUL), service.job(*[DOUBTFUL] * 5)
    miscounted = service.job(SURE, expected_counts='{"red": 3}')
    assert [a.claim()["job_id"] for _ in range(4)] == [job["id"] for job in (old, miscounted, worse, mild)]


def test_while_there_are_audits_a_random_share_of_the_reviews_goes_first(service, a, monkeypatch):
    monkeypatch.setattr(review_opening, "RANDOM_FIRST", 1)
    miscounted, mild = service.job(SURE, expected_counts='{"red": 3}'), service.job(DOUBTFUL)
    set_policy(service, audit_rate=1e-9)
    drawn_first = service.job(DOUBTFUL)
    assert [a.claim()["job_id"] for _ in range(3)] == [job["id"] for job in (drawn_first, miscounted, mild)]


def test_audits_get_their_share_of_claims_under_a_backlog(service, a):
    clone_job(service.db, service.job(DOUBTFUL)["id"], 400)
    set_policy(service, audit_rate=1, audit_share=0.25)
    clone_job(service.db, service.job(SURE)["id"], 400)
    random.seed(1)
    with service.db.write() as connection:
        person, project, kinds = accounts.get(connection, "a"), projects.get(connection, "default"), []
        for _ in range(400):
            review = queue.claim(connection, person, [project])
            queue.release(connection, review.id, person, review.lease)
            kinds.append(review.kind)
    assert 70 < kinds.count("audit") < 130


@on_both_databases
def test_reviewers_are_limited_to_their_projects_and_to_the_images_that_they_hold(service, a):
    service.api.post("/v1/projects", json={"name": "dock"})
    set_policy(service, "dock", audit_rate=0)
    docker = Reviewer(service, "docker", "dock")
    other, own = service.job(DOUBTFUL), service.job(DOUBTFUL, project="dock")
    assert service.api.post("/v1/reviews/claim?project=default", headers=docker.headers).status_code == 403
    task = a.claim(project="dock")
    a.call("release", task)
    assert task["job_id"] == docker.claim()["job_id"] == own["id"]
    assert docker.claim() is None

    foreign = a.claim()
    assert foreign["job_id"] == other["id"]
    assert docker.submit(foreign).status_code == 403
    for url, who in ((foreign["image_url"], docker), (task["image_url"], a), (f"/v1/jobs/{other['id']}", a)):
        assert service.api.get(url, headers=who.headers).status_code == 403
    assert service.api.post("/v1/reviews/claim", headers=service.key("client")).status_code == 403


def test_the_image_is_upright_and_bare_whatever_was_sent(service, a):
    photo, exif = Image.open(io.BytesIO(scene(*things(DOUBTFUL)))), Image.Exif()
    exif.update({0x0112: 6, 0x010F: "camera maker"})
    photo.transpose(Image.Transpose.ROTATE_90).save(sent := io.BytesIO(), "TIFF", exif=exif)
    service.job(image=sent.getvalue())
    task = a.claim()
    whole, small = (service.api.get(task["image_url"] + size, headers=a.headers) for size in ("", "?size=160"))
    shown = Image.open(io.BytesIO(whole.content))
    assert (shown.format, shown.size, dict(shown.getexif())) == ("JPEG", (task["width"], task["height"]), {})
    assert abs(shown.getpixel((20, 20))[0] - photo.getpixel((20, 20))[0]) < 5
    assert Image.open(io.BytesIO(small.content)).size == (160, 128)
