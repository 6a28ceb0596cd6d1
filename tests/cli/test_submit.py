import os
import shutil
from functools import partial

import pytest
from typer.testing import CliRunner

from kenpin.cli import submit as command
from kenpin.client import Client, api
from kenpin.errors import KenpinError
from tests.support.flaky_network import Network, in_turn
from tests.support.models import scene
from tests.support.outcomes import feed
from tests.support.server import ADMIN_KEY

NAMES = ["a.png", "b.png", "day 2/a.png", 'ca"ke;\\.png', "カ\u3099ラス.png", os.fsdecode(b"\x8c\x9f.png")]


@pytest.fixture
def folder(tmp_path):
    for name in [*NAMES, "__MACOSX/._a.png", ".hidden.png"]:
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_bytes(scene())
    (tmp_path / "photos" / "notes.txt").write_text("not a photo")
    return tmp_path / "photos"


@pytest.fixture
def network(service, monkeypatch):
    network = Network(service)
    monkeypatch.setattr(command, "Client", partial(Client, transport=network))
    monkeypatch.setattr(api, "_FILES_AT_ONCE", 2)
    return network


def submit(folder, *options, key=ADMIN_KEY):
    return CliRunner().invoke(command.app, [str(folder), "--no-wait", *options], env={"KENPIN_KEY": key})


def jobs(service):
    return service.api.get("/v1/jobs").json()["items"]


def uploaded(network):
    return sum(request.content.count(b"filename=") for request in network.carried)


def test_an_interrupted_run_resumes_in_the_same_batch_and_sends_only_the_rest(service, network, folder):
    def interrupt(request):
        if uploaded(network) == 4:
            raise KeyboardInterrupt

    network.mishap = interrupt
    assert submit(folder).exit_code != 0
    network.mishap = in_turn()
    resumed = submit(folder)
    assert (resumed.exit_code, "has 4 of 6 photos already" in resumed.stderr) == (0, True)
    assert (uploaded(network), len(jobs(service))) == (6, 6)
    service.work()
    assert [event["data"]["total"] for event in feed(service, type="batch.finished")] == [6]


def test_a_later_run_sends_what_is_new_or_changed_even_from_a_copy_of_the_folder(service, network, folder, tmp_path):
    submit(folder)
    copy = shutil.copytree(folder, tmp_path / "elsewhere" / "photos")
    assert submit(copy).exit_code == 0
    assert (uploaded(network), len(service.api.get("/v1/batches").json()["items"])) == (6, 1)
    (copy / "a.png").write_bytes(scene(ground=90))
    (copy / "new.png").write_bytes(scene())
    submit(copy)
    assert (uploaded(network), [job["filename"] for job in jobs(service)[:2]]) == (8, ["new.png", "a.png"])
    submit(folder, "--reference", "PO-2")
    assert len(jobs(service)) == 14


def test_it_rides_out_a_full_queue_and_a_restart(service, network, folder):
    mishaps = in_turn(429, 429, "lost", "down", 503, None, "lost")
    network.mishap = lambda request: mishaps(request) if request.url.path.endswith("/files") else None
    done = submit(folder)
    assert (done.exit_code, done.stderr.count("Trying again"), len(jobs(service))) == (0, 1, 6)


def test_an_unusable_file_is_named_in_every_run_and_fails_no_other(service, network, folder):
    (folder / "empty.jpg").touch()
    for _ in range(2):
        done = submit(folder)
        assert (done.exit_code, "empty.jpg: The file is empty" in done.stderr) == (1, True)
        assert "6 queued, 1 refused" in done.stdout


def test_a_wrong_key_or_an_empty_folder_is_a_plain_error(network, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    for done, words in ((submit(folder, key="wrong"), "valid key"), (submit(tmp_path / "empty"), "no photos")):
        assert isinstance(done.exception, KenpinError)
        assert words in str(done.exception)
