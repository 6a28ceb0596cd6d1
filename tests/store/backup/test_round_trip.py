import shutil
import stat
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import text

from kenpin.settings import Settings
from kenpin.store import job_queue, leases, schema, trash
from kenpin.store.backend import Backend
from kenpin.store.backup import restoring, rows
from kenpin.store.backup.making import back_up
from kenpin.store.intake import image_key
from tests.support.data_sets import labelled_photos, upload
from tests.support.installations import files_in, fill_every_table, rows_of
from tests.support.models import scene, things
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, job_now, set_policy
from tests.support.runs import do_runs
from tests.support.service import Service


@pytest.fixture(scope="module")
def full(tmp_path_factory, sqlite_template):
    folder = shutil.copytree(sqlite_template[0], tmp_path_factory.mktemp("full") / "data")
    with Service.running(data_dir=folder) as service:
        fill_every_table(service)
    return folder


@pytest.fixture
def place(request, tmp_path):
    """`place(name, database)` gives the settings of an installation that does not exist yet."""

    def settings(name, database="sqlite"):
        url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
        return {"data_dir": tmp_path / name, "database_url": url}

    return settings


@contextmanager
def opened(settings):
    backend = Backend.open(Settings(**settings))
    with closing(backend.db):
        yield backend


def restore(folder, settings):
    with opened(settings) as backend:
        restoring.restore(backend, folder, restoring.check(folder))
    return settings


def back_up_under_load(source, folder):
    """What the source held when the backup began. Jobs come, are answered and go between any two of its first steps."""
    with Service.running(**source) as service:
        doomed, steps = [service.job(SURE)["id"] for _ in range(3)], []
        service.send(scene())
        held = rows_of(service.db), files_in(source["data_dir"])

        def load(stage, done, total):
            if done <= 3:
                steps.append(service.job(DOUBTFUL))
                assert not doomed or service.api.delete(f"/v1/jobs/{doomed.pop()}").status_code == 204

        manifest, faults = back_up(service.backend, folder, load)
        assert (len(steps), doomed, faults.count) == (6, [], 0)
    assert all(held[0].values()), "every table has rows"
    assert manifest.rows == {name: found.total() for name, found in held[0].items()}
    return held


def assert_holds(settings, tables, files):
    with opened(settings) as backend:
        restored = rows_of(backend.db)
    assert restored.pop("feed") != tables["feed"]
    assert restored == {name: found for name, found in tables.items() if name != "feed"}
    assert files_in(settings["data_dir"]) == files


def test_a_backup_made_under_load_restores_to_what_its_source_held(full, place, tmp_path):
    source = {"data_dir": shutil.copytree(full, tmp_path / "source")}
    held = back_up_under_load(source, tmp_path / "backup")
    assert_holds(restore(tmp_path / "backup", place("target")), *held)
    everything = [tmp_path / "backup", *(tmp_path / "backup").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in everything} == {0o600, 0o700}


def test_it_does_so_from_sqlite_to_postgresql_and_from_there_to_either(full, place, tmp_path):
    held = back_up_under_load({"data_dir": shutil.copytree(full, tmp_path / "source")}, tmp_path / "first")
    assert_holds(moved := restore(tmp_path / "first", place("moved", "postgresql")), *held)
    held = back_up_under_load(moved, tmp_path / "second")
    for database in ("postgresql", "sqlite"):
        assert_holds(restore(tmp_path / "second", place(database, database)), *held)


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_unfinished_work_goes_on_and_every_cursor_stays_valid(service, place, tmp_path, target):
    set_policy(service, audit_rate=0)
    in_review = service.job(DOUBTFUL)
    early = service.api.get("/v1/events").json()["next_cursor"]
    unread = service.job(SURE)
    running, queued = (service.send(scene(*things(SURE))).json() for _ in range(2))
    dataset_id = upload(service.api, labelled_photos(1))
    with service.db.write() as connection:
        leases.renew(connection, "a-living-worker", "inference", 3600)
        assert job_queue.claim(connection, "a-living-worker").id == running["id"]
    back_up(service.backend, tmp_path / "backup")
    service.job(SURE)
    late = service.api.get("/v1/events").json()["next_cursor"]

    with Service.running(**restore(tmp_path / "backup", place("target", target))) as restored:
        restored.work()
        do_runs(restored)
        Reviewer(restored, "reviewer-1").answer()
        assert [job_now(restored, job)["status"] for job in (running, queued, in_review)] == ["done"] * 3
        assert restored.api.get(f"/v1/datasets/{dataset_id}").json()["status"] == "ready"
        for cursor in (early, late):
            events = restored.api.get("/v1/events", params={"cursor": cursor}).json()["items"]
            assert [each["data"]["id"] for each in events] == [
                job["id"] for job in (unread, running, queued, in_review)
            ]


def test_a_photo_deleted_during_a_backup_leaves_the_server_afterwards(service, tmp_path):
    job, files = service.job(SURE), service.backend.files
    back_up(service.backend, tmp_path / "backup", lambda *_: service.api.delete(f"/v1/jobs/{job['id']}"))
    assert (tmp_path / "backup/files" / image_key(job["id"])).exists()
    trash.empty(service.backend)
    assert not files.exists(image_key(job["id"]))


def test_a_move_to_postgresql_may_keep_the_data_folder(service, place, tmp_path):
    job = service.job(SURE)
    photo = service.backend.files.path(image_key(job["id"]))
    written = photo.stat().st_mtime_ns
    back_up(service.backend, tmp_path / "backup")
    with Service.running(**restore(tmp_path / "backup", place("data", "postgresql"))) as moved:
        assert job_now(moved, job) == job
    assert photo.stat().st_mtime_ns == written


LATER_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "later", "{head}"

def upgrade():
    op.alter_column("jobs", "reference", new_column_name="order_number")
    op.create_table("numbered", sa.Column("n", sa.Integer, primary_key=True), sa.Column("job", sa.Text))
    op.execute("INSERT INTO numbered (job) SELECT order_number FROM jobs")
"""


def test_a_later_version_migrates_what_it_restores_and_its_sequences_go_on(service, place, tmp_path, monkeypatch):
    service.job(SURE, reference="PO-1")
    head = back_up(service.backend, tmp_path / "old")[0].schema_revision
    migrations = shutil.copytree(schema.__file__.replace("schema.py", "migrations"), tmp_path / "store/migrations")
    (migrations / "versions/later.py").write_text(LATER_MIGRATION.format(head=head))
    monkeypatch.setattr(schema, "__file__", str(tmp_path / "store/schema.py"))

    with opened(restore(tmp_path / "old", place("upgraded"))) as upgraded:
        assert back_up(upgraded, tmp_path / "new")[0].schema_revision == "later"
    with opened(restore(tmp_path / "new", place("moved", "postgresql"))) as moved, moved.db.write() as connection:
        connection.execute(text("INSERT INTO numbered (job) VALUES ('PO-2')"))
        assert connection.execute(text("SELECT * FROM numbered ORDER BY n")).all() == [(1, "PO-1"), (2, "PO-2")]
    rows.tables_at.cache_clear()
