import os
import threading
from contextlib import suppress

import psutil
import pytest

from kenpin.errors import KenpinError
from kenpin.vision import pool_worker
from kenpin.vision.pool import Detected, Failed, detect_files
from tests.support.models import expected, scene, things, tiny_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model") / "tiny.onnx")


@pytest.fixture
def photos(tmp_path):
    """Photo n shows n red things."""
    for count in range(40):
        (tmp_path / f"{count}.png").write_bytes(scene(*things(*[("red", 0.9)] * count)))
    return [tmp_path / f"{count}.png" for count in range(40)]


def workers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "kenpin.vision.pool_worker" in child.cmdline() else []
    return found


def test_outcomes_come_in_order_and_a_bad_file_costs_only_itself(model, photos):
    photos[3].write_text("not a photo")
    photos[5].unlink()
    with detect_files(photos, model, workers=2) as run:
        assert run.build.labels == ("red", "green", "blue")
        assert len(workers()) == 2
        outcomes = list(run)
    assert [outcome.path for outcome in outcomes] == photos
    assert [len(o.detections) for o in outcomes if isinstance(o, Detected)] == [n for n in range(40) if n not in (3, 5)]
    assert "not a photo" in outcomes[3].reason
    assert "No such file" in outcomes[5].reason
    assert workers() == []


@pytest.mark.parametrize(("floor", "above"), [(None, 0.25), (0.02, 0.02), (0.95, 0.95)])
def test_two_files_need_no_process_and_the_floor_defaults_to_the_models(model, tmp_path, floor, above):
    shown = things(("red", 0.9), ("blue", 0.1))
    (tmp_path / "a.png").write_bytes(scene(*shown))
    with detect_files([tmp_path / "a.png"] * 2, model, floor) as run:
        assert workers() == []
        assert [outcome.detections.records() for outcome in run] == [expected(*shown, above=above)] * 2


def test_a_file_past_the_limit_is_refused_unread(model, tmp_path):
    with (tmp_path / "film.jpg").open("wb") as file:
        file.truncate(pool_worker.MAX_FILE_BYTES + 1)
    with detect_files([tmp_path / "film.jpg"], model) as run:
        assert list(run) == [Failed(tmp_path / "film.jpg", "The file is larger than the limit of 1 GB.")]


def test_a_model_that_cannot_be_used_is_one_error_on_entry(model, photos):
    with pytest.raises(KenpinError, match="3 classes"), detect_files(photos, model, labels=["a"], workers=2):
        pass
    assert workers() == []


def test_killed_workers_lose_no_file(model, photos):
    counts = []
    with detect_files(photos, model, workers=2) as run:
        for outcome in run:
            counts.append(len(outcome.detections))
            if len(counts) == 2:
                for worker in workers():
                    worker.kill()
    assert counts == list(range(40))


def test_a_file_on_which_the_worker_dies_twice_fails_alone(model, photos):
    photos[1].unlink()
    os.mkfifo(photos[1])

    def kill_each_reader():
        for _ in range(2):
            with photos[1].open("wb"):
                (worker,) = workers()
                worker.kill()
                while worker.is_running():
                    threading.Event().wait(0.01)

    killer = threading.Thread(target=kill_each_reader, daemon=True)
    killer.start()
    with detect_files(photos[:3], model, workers=1) as run:
        first, second, third = run
    killer.join()
    assert "signal 9" in second.reason
    assert (len(first.detections), len(third.detections)) == (0, 2)


def test_leaving_early_ends_even_a_worker_that_is_stuck(model, photos):
    photos[1].unlink()
    os.mkfifo(photos[1])
    with detect_files(photos, model, workers=2) as run:
        assert next(iter(run)).path == photos[0]
    assert workers() == []
