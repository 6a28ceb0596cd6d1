import os
from datetime import UTC, datetime

import pytest
from sqlalchemy import text
from typer.testing import CliRunner

from kenpin.cli.doctor import app
from kenpin.store import models
from kenpin.store.ids import first_id_at
from kenpin.store.intake import image_key
from tests.support.daemons import free_port
from tests.support.fixtures import on_both_databases


def doctor(service, *options, **variables):
    url = service.backend.settings.database_url
    env = {name: None for name in os.environ if name.startswith("KENPIN_")}
    env |= {"KENPIN_DATABASE_URL": url and url.get_secret_value()}
    env |= {f"KENPIN_{name.upper()}": str(value) for name, value in variables.items()}
    arguments = ["--data-dir", str(service.backend.settings.data_dir), *options]
    result = CliRunner().invoke(app, arguments, env=env, catch_exceptions=False)
    assert result.exit_code == ("FAULT" in result.output)
    return result.output


@on_both_databases
def test_a_sound_installation_has_no_fault(service):
    service.job()
    said = doctor(service, "--deep")
    assert [line.split()[:2] for line in said.splitlines()] == [
        ["ok", topic] for topic in ("settings", "database", "storage", "workers", "model", "files")
    ]


def test_lost_damaged_and_stray_photos_are_named(service):
    files = service.backend.files
    lost, damaged = (image_key(service.job()["id"]) for _ in range(2))
    stray = image_key(first_id_at(datetime(2020, 1, 1, tzinfo=UTC)))
    files.delete(lost)
    for key in (damaged, stray):
        files.put(key, b"something else")
    said = doctor(service, "--deep")
    for words in (f"Missing: {lost}.", f"Not what was sent: {damaged}.", f"Of no job: {stray}.", "backup"):
        assert words in said
    assert files.exists(stray)


def test_a_damaged_model_is_found(service):
    with service.db.read() as connection:
        service.backend.files.put(models.default(connection).file_key, b"something else")
    assert "tiny is damaged" in doctor(service)


@pytest.mark.parametrize(("revision", "cure"), [("'9999'", "Upgrade this Kenpin"), (None, "kenpin migrate")])
def test_another_versions_schema_is_found(service, revision, cure):
    change = f"UPDATE alembic_version SET version_num = {revision}" if revision else "DELETE FROM alembic_version"
    with service.db.write() as connection:
        connection.execute(text(change))
    assert cure in doctor(service)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"max_image_byte": 5}, "Did you mean KENPIN_MAX_IMAGE_BYTES?"),
        ({"job_seconds": "soon"}, "KENPIN_JOB_SECONDS"),
        ({"webhook_networks": "office"}, "KENPIN_WEBHOOK_NETWORKS must list"),
        ({"min_free_bytes": 10**18}, "New jobs get 507"),
    ],
)
def test_a_wrong_setting_is_named(service, variables, words):
    assert words in doctor(service, **variables)


def test_servers_that_do_not_answer_are_named_without_their_passwords(service):
    address = f"://user:hunter2@127.0.0.1:{free_port()}/0"
    said = doctor(service, database_url=f"postgresql{address}", redis_url=f"redis{address}")
    assert "correct KENPIN_DATABASE_URL" in said
    assert "correct KENPIN_REDIS_URL" in said
    assert "hunter2" not in said


def test_a_wrong_data_folder_is_not_made(service, tmp_path):
    assert "There is none in" in doctor(service, "--data-dir", str(tmp_path / "elsewhere"))
    assert not (tmp_path / "elsewhere").exists()
