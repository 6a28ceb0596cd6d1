import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from typer.testing import CliRunner

from kenpin.cli import backup, restore
from kenpin.errors import KenpinError
from kenpin.store.intake import image_key
from tests.support.command import kenpin
from tests.support.daemons import eventually
from tests.support.models import scene, things
from tests.support.reviewing import SURE
from tests.support.server import Server

PHOTO = scene(*things(SURE))


def run(command, *arguments):
    return CliRunner().invoke(command.app, list(map(str, arguments)), catch_exceptions=False)


def test_a_server_runs_on_the_backup_of_a_busy_one(server, project, tmp_path):
    kept, stop = [server.submit(PHOTO, project=project)], Event()

    def come_and_go():
        while not stop.wait(0.02):
            passing = server.submit(PHOTO, project=project)
            kept.append(server.submit(PHOTO, wait=0, project=project))
            server.api.delete(f"/v1/jobs/{passing['id']}").raise_for_status()

    with ThreadPoolExecutor() as pool:
        load = pool.submit(come_and_go)
        acknowledged = {job["id"] for job in kept}
        made = kenpin("backup", tmp_path / "backup", "--data-dir", server.data_dir)
        stop.set()
        load.result()
    assert (made.returncode, made.stdout) == (0, ""), made.stderr
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=tmp_path / "backup", check=True)
    assert "Restored." in run(restore, tmp_path / "backup", "--data-dir", tmp_path / "data").stderr

    with Server(tmp_path, None, admin_key=None, inference_workers=1) as restored:

        def all_answered():
            found = restored.api.get("/v1/jobs", params={"project": project, "limit": 500}).json()["items"]
            return all(job["status"] == "done" for job in found) and found

        jobs = eventually(all_answered)
        assert {job["id"] for job in jobs} > acknowledged
        assert all(restored.api.get(f"/v1/jobs/{job['id']}/image").content == PHOTO for job in jobs)
        (total,) = restored.api.get(f"/v1/projects/{project}/counts", params={"by": "total"}).json()["items"]
        assert total["images"] == total["labels"]["red"]["final_count"] == len(jobs)
        assert restored.submit(PHOTO, project=project)["result"]["counts"] == {"red": 1}


def test_a_lost_photo_shows_in_the_exit_status(service, tmp_path):
    service.backend.files.delete(image_key(service.job(SURE)["id"]))
    made = run(backup, tmp_path / "backup", "--data-dir", service.backend.settings.data_dir)
    assert (made.exit_code, "is missing" in made.stderr) == (3, True)
    assert "The backup is whole." in run(restore, tmp_path / "backup", "--check").stderr


def test_a_refusal_leaves_no_folder_behind(tmp_path):
    with pytest.raises(KenpinError, match="no Kenpin database"):
        run(backup, tmp_path / "backup", "--data-dir", tmp_path / "data")
    with pytest.raises(KenpinError, match="not a backup's folder"):
        run(restore, tmp_path / "backup", "--data-dir", tmp_path / "data")
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_be_made_is_one_line(service, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(KenpinError, match=r"The backup failed: .*file"):
        run(backup, tmp_path / "file/backup", "--data-dir", service.backend.settings.data_dir)
