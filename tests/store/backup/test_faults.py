import errno
import hashlib
import json
import shutil
from contextlib import closing

import pytest

from kenpin.errors import ConflictError, KenpinError
from kenpin.settings import Settings
from kenpin.store.backend import Backend
from kenpin.store.backup import restoring
from kenpin.store.backup.making import Faults, back_up
from kenpin.store.intake import image_key
from tests.support.installations import rows_of
from tests.support.reviewing import SURE
from tests.support.service import Service


@pytest.fixture(scope="module")
def original(tmp_path_factory, sqlite_template):
    folder = tmp_path_factory.mktemp("original")
    with Service.running(data_dir=shutil.copytree(sqlite_template[0], folder / "data")) as service:
        service.job(SURE)
        back_up(service.backend, folder / "backup")
    return folder / "backup"


@pytest.fixture
def backup(original, tmp_path):
    return shutil.copytree(original, tmp_path / "backup")


@pytest.fixture
def target(tmp_path):
    backend = Backend.open(Settings(data_dir=tmp_path / "target"))
    with closing(backend.db):
        yield backend


def state(backup, **fields):
    manifest = backup / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | fields))


def disk_is_full_at(failing_stage):
    def progress(stage, *_):
        if stage == failing_stage:
            raise OSError(errno.ENOSPC, "No space left on device")

    return progress


@pytest.mark.parametrize("part", ["manifest.json", "SHA256SUMS", "tables/jobs.msgpack", "files/images/*/*/*"])
@pytest.mark.parametrize("fate", ["missing", "cut short"])
def test_a_backup_with_a_part_missing_or_cut_short_is_refused(backup, part, fate):
    (path,) = backup.glob(part)
    path.unlink() if fate == "missing" else path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(KenpinError, match=path.name):
        restoring.check(backup)


@pytest.mark.parametrize("newer", [{"format": 2, "rows": "another way"}, {"schema_revision": "9999"}])
def test_a_backup_of_a_newer_version_is_refused(backup, newer):
    state(backup, **newer)
    with pytest.raises(KenpinError, match="newer Kenpin"):
        restoring.check(backup)


def test_a_listed_path_cannot_lead_out_of_the_backup(backup):
    listed = backup / "SHA256SUMS"
    listed.write_text(f"{listed.read_text()}{'0' * 64}  files/../../elsewhere\n")
    state(backup, checksums_sha256=hashlib.sha256(listed.read_bytes()).hexdigest())
    with pytest.raises(KenpinError, match="names no part of a backup"):
        restoring.check(backup)


def test_a_restore_never_touches_an_installation(backup, service):
    before = rows_of(service.db)
    with pytest.raises(ConflictError, match="never overwrites"):
        restoring.restore(service.backend, backup, restoring.check(backup))
    assert (rows_of(service.db), list(service.backend.files.keys("images"))) == (before, [])


def test_a_restore_that_broke_off_can_be_begun_again(backup, target):
    manifest = restoring.check(backup)
    with pytest.raises(OSError, match="No space"):
        restoring.restore(target, backup, manifest, disk_is_full_at("Restoring the tables"))
    (key,) = target.files.keys("images")
    target.files.put(key, b"half written")
    restoring.restore(target, backup, manifest)
    assert target.files.get(key) == (backup / "files" / key).read_bytes()
    assert rows_of(target.db)["jobs"].total() == 1


def test_a_backup_that_fails_frees_its_space_and_none_is_overwritten(service, backup, tmp_path):
    with pytest.raises(OSError, match="No space"):
        back_up(service.backend, tmp_path / "new", disk_is_full_at("Copying the files"))
    assert list((tmp_path / "new").iterdir()) == []
    with pytest.raises(KenpinError, match="not an empty folder"):
        back_up(service.backend, backup)
    assert restoring.check(backup)


def test_photos_that_the_server_has_lost_are_told_of_but_all_else_is_saved(service, tmp_path):
    lost, changed, _ = (image_key(service.job(SURE)["id"]) for _ in range(3))
    service.backend.files.delete(lost)
    service.backend.files.put(changed, b"something else")
    assert back_up(service.backend, tmp_path / "backup")[1] == Faults(2, f"{lost} is missing")
    assert restoring.check(tmp_path / "backup").rows["jobs"] == 3


def test_a_database_without_its_files_is_not_backed_up(service, tmp_path):
    shutil.rmtree(service.backend.settings.data_dir / "models")
    with pytest.raises(KenpinError, match="out of reach"):
        back_up(service.backend, tmp_path / "backup")
