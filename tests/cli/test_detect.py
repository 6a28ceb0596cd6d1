import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from PIL import Image, ImageChops
from pycocotools.coco import COCO
from rich.cells import cell_len
from typer.testing import CliRunner

from kenpin import formats
from kenpin.cli.detect import app
from kenpin.errors import KenpinError
from kenpin.vision import pool
from tests.support.command import KENPIN, environment, kenpin
from tests.support.models import expected, scene, things, tiny_model

SHELF = things(("red", 0.9), ("red", 0.6), ("blue", 0.4), ("green", 0.1))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model") / "tiny.onnx")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def detect(model, monkeypatch):
    """The command, run in this process without workers."""
    monkeypatch.setattr(pool, "_TOO_FEW_FOR_A_POOL", 100)
    return lambda *words: CliRunner().invoke(app, [*words, "--model", str(model)], catch_exceptions=False)


def save(name, content=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(scene(*SHELF) if content is None else content)


def images_in(result):
    return [json.loads(line)["image"] for line in result.stdout.splitlines()]


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def test_json_lines_hold_the_detections_above_the_models_threshold(detect):
    save("棚.png")
    result = detect("棚.png", "--format", "jsonl")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["image"], record["width"], record["height"]) == (0, "棚.png", 320, 256)
    assert record["detections"] == expected(*SHELF, above=0.25)
    assert (record["counts"], record["capped"]) == ({"blue": 1, "red": 2}, False)


def test_the_threshold_and_the_labels_can_be_chosen(detect):
    save("a.png")
    result = detect("a.png", "--format", "jsonl", "--conf", "５％", "--labels", "りんご,梨,ぶどう")
    assert json.loads(result.stdout)["counts"] == {"りんご": 2, "梨": 1, "ぶどう": 1}


@pytest.mark.parametrize("conf", ["25", "-0.1", "nan", "high"])
def test_a_threshold_that_is_no_fraction_is_refused(detect, conf):
    result = detect("a.png", "--conf", conf)
    assert (result.exit_code, "from 0 to 1" in result.stderr) == (2, True)


def test_the_table_lines_up_under_japanese_names_and_ends_with_totals(detect):
    save("in/倉庫の棚.png")
    save("in/a.png")
    save("in/empty.png", scene())
    lines = detect("in").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "Photo Objects Counts",
        "in/a.png 3 red 2, blue 1",
        "in/empty.png 0",
        "in/倉庫の棚.png 3 red 2, blue 1",
        "Total 6 red 4, blue 2",
    ]
    assert len({cell_len(line.partition("red")[0]) for line in lines if "red" in line}) == 1


def test_the_table_of_one_photo_lists_its_boxes(detect):
    save("a.png")
    assert ["red", "0.90", "8", "8", "32", "32"] in [line.split() for line in detect("a.png").stdout.splitlines()]


def test_csv_tells_counted_empty_and_failed_photos_apart(detect):
    save("=棚.png")
    save("empty.png", scene())
    save("bad.png", b"")
    result = detect("=棚.png", "empty.png", "bad.png", "--format", "csv")
    assert list(csv.reader(io.StringIO(result.stdout))) == [
        ["\ufeffimage", "label", "count", "note"],
        ["'=棚.png", "blue", "1", ""],
        ["'=棚.png", "red", "2", ""],
        ["empty.png", "", "0", ""],
        ["bad.png", "", "", "The file is empty."],
    ]


def test_coco_output_is_a_complete_file(detect):
    save("in/0-empty.png", scene())
    save("in/a.png")
    save("in/bad.png", b"")
    save("in/棚/a.png")
    save("out.json", detect("in", "--format", "coco").stdout_bytes)
    coco = COCO("out.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["0-empty.png", "a.png", "棚/a.png"]
    assert [category["name"] for category in coco.cats.values()] == ["red", "green", "blue"]
    assert [len(coco.imgToAnns[image]) for image in coco.imgs] == [0, 3, 3]
    first = coco.anns[1]
    assert (first["bbox"], first["area"], coco.cats[first["category_id"]]["name"]) == ([8, 8, 24, 24], 576, "red")
    assert (len(coco.anns), first["score"]) == (6, pytest.approx(0.9, abs=1e-4))


@pytest.mark.parametrize("output", ["jsonl", "coco"])
def test_the_output_is_read_as_annotations(detect, output):
    save("a.png")
    save("empty.png", scene())
    save("out.json", detect("a.png", "empty.png", "absent.png", "--format", output).stdout_bytes)
    found = formats.read(Path("out.json"))
    assert [answer.image for answer in found.answers] == ["a.png", "empty.png"]
    assert found.boxes.tolist() == [record["box"] for record in expected(*SHELF, above=0.25)]
    assert found.scores.tolist() == pytest.approx([0.9, 0.6, 0.4], abs=1e-4)


def test_a_folder_yields_each_photo_once_and_none_of_the_clutter(detect):
    for name in ("B.PNG", "download", "sub/c.jpg", "._B.PNG", ".cache/d.png", "@eaDir/e.png", "film.THM"):
        save(f"in/{name}")
    save("in/B.xmp", b"<x/>")
    save("in/B.CR2", b"II*\0" + bytes(64))
    os.mkfifo("in/pipe.jpg")
    Path("in/sub/loop").symlink_to("..")
    result = detect("in", "in/sub", "./in/B.PNG", "--format", "jsonl")
    assert (result.exit_code, images_in(result)) == (0, ["in/B.PNG", "in/download", "in/sub/c.jpg"])
    assert "Passed over 4 other files" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only UTF-8 names")
def test_odd_names_stay_distinct_and_harmless(detect):
    for name in (b"\x8c\x9f.png", b"\x8c\x9e.png", b"two\nlines\x1b[2J.png"):
        save(os.fsdecode(name))
    assert sorted(images_in(detect(".", "--format", "jsonl"))) == [
        r"\x8c\x9e.png",
        r"\x8c\x9f.png",
        "two\nlines\x1b[2J.png",
    ]
    table = detect(".", "--draw", "out").stdout
    assert (len(table.splitlines()), "\x1b" in table, len(files_under("out"))) == (5, False, 3)


def test_no_photos_is_an_error_that_says_what_was_there(detect):
    save("in/scan.pdf", b"%PDF-1.7")
    with pytest.raises(KenpinError, match=r"(?s)No photos.*absent: No such file.*\.pdf \(1\)"):
        detect("in", "absent")


def test_a_cap_shows_in_every_format(detect, monkeypatch):
    monkeypatch.setattr("kenpin.vision.families.suppression.MAX_DETECTIONS", 2)
    save("a.png")
    for output, sign in [("table", "2+"), ("jsonl", '"capped": true'), ("coco", '"capped":true'), ("csv", "too low")]:
        result = detect("a.png", "--format", output)
        assert sign in result.stdout
        assert "Warning: a.png" in result.stderr
    assert "Warning" not in detect("a.png", "--conf", "0.5").stderr


def test_drawings_keep_their_subfolders_and_never_share_a_name(detect):
    for name in ("a.png", "a.jpg", "a-2.png", "sub/a.png"):
        save(f"in/{name}")
    for _ in range(2):
        assert detect("in", "--draw", "out").exit_code == 0
        assert files_under("out") == ["a-2.jpg", "a-3.jpg", "a.jpg", "sub/a.jpg"]
    with Image.open("out/a.jpg") as drawing:
        assert drawing.size == (320, 256)
        assert ImageChops.difference(drawing, Image.open(io.BytesIO(scene(*SHELF)))).convert("L").getextrema()[1] > 100


def test_drawing_beside_the_photos_changes_none_and_counts_none_twice(detect):
    save("in/a.jpg")
    for _ in range(2):
        assert images_in(detect("in", "--draw", "in", "--format", "jsonl")) == ["in/a.jpg"]
    assert files_under("in") == ["a-2.jpg", "a.jpg"]
    assert Path("in/a.jpg").read_bytes() == scene(*SHELF)


def test_drawing_replaces_neither_a_strange_file_nor_another_photos_drawing(detect):
    save("out/a.jpg", b"an original")
    for day in ("monday", "tuesday"):
        save(f"{day}/a.jpg")
        detect(day, "--draw", "out")
    assert files_under("out") == ["a-2.jpg", "a-3.jpg", "a.jpg"]
    assert Path("out/a.jpg").read_bytes() == b"an original"


def test_a_drawing_that_cannot_be_saved_is_an_error_but_the_result_stays(detect):
    save("in/sub/a.png")
    save("out/sub", b"a file")
    result = detect("in", "--draw", "out", "--format", "jsonl")
    assert (result.exit_code, images_in(result), "could not be saved" in result.stderr) == (1, ["in/sub/a.png"], True)


def test_one_bad_file_is_reported_and_the_rest_are_done(model):
    for name in "abde":
        save(f"棚/{name}.png")
    save("棚/c.png", scene(*SHELF)[:200])
    result = kenpin("detect", "棚", "--model", model, "--format", "jsonl", "--draw", "out", env={"LC_ALL": "C"})
    assert (result.returncode, images_in(result)) == (1, [f"棚/{name}.png" for name in "abde"])
    assert "Error: 棚/c.png: The image is damaged" in result.stderr
    assert len(files_under("out")) == 4


@pytest.mark.parametrize(("how", "status"), [("interrupt", 130), ("close", 141), ("kill", -9)])
def test_a_run_that_is_cut_short_ends_quietly_and_leaves_no_worker(model, how, status):
    save("in/0.png")
    for number in range(1, 1000):
        os.link("in/0.png", f"in/{number}.png")
    command = [KENPIN, "detect", "in", "--model", model, "--format", "jsonl", "--workers", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), start_new_session=True, **pipes) as process:
        assert json.loads(process.stdout.readline())["image"] == "in/0.png"
        assert len(psutil.Process(process.pid).children()) == 2
        if how == "close":
            process.stdout.close()
        else:
            os.killpg(process.pid, signal.SIGINT if how == "interrupt" else signal.SIGKILL)
        said = process.stderr.read()  # ends only when the workers, which share it, have ended too
    assert process.returncode == status
    assert [line for line in said.decode().splitlines() if line and not line.endswith("of 1000 photos")] == []


def test_a_terminal_shows_a_bar(model):
    save("a.png")
    save("b.png")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([KENPIN, "detect", ".", "--model", model], stdout=terminal, stderr=terminal, check=True)
    shown = b""
    os.set_blocking(screen, False)
    with suppress(BlockingIOError):
        while True:
            shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"0/2" in shown
    assert b"Did 2 photos" in shown
