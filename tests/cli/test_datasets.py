import json

import pytest
from typer.testing import CliRunner

from kenpin.cli.datasets import app
from kenpin.errors import KenpinError
from kenpin.formats import read
from tests.support.annotation_files import blank_photo, objects, save
from tests.support.command import kenpin

RECORDS = [
    {"image": "a.jpg", "annotator": "a", "objects": [{"label": "lime", "box": [1, 2, 3, 4]}]},
    {"image": "a.jpg", "annotator": "b", "objects": [{"label": "みかん", "box": [30, 40, 10, 20]}]},
    {"image": "b.jpg", "annotator": "b", "objects": []},
]


def test_inspect_counts_what_is_there_and_tells_what_was_mended(tmp_path):
    path = save(tmp_path, {"labels.json": RECORDS, "a.jpg": blank_photo()})
    summary = json.loads(CliRunner().invoke(app, ["inspect", str(path), "--format", "json"]).stdout)
    assert [summary[name] for name in ("images", "photos_found", "empty_answers", "objects")] == [2, 1, 1, 2]
    assert (summary["labels"], summary["annotators"]) == ({"lime": 1, "みかん": 1}, {"a": 1, "b": 2})
    table = CliRunner().invoke(app, ["inspect", str(path)])
    assert "1  みかん" in table.stdout
    assert "Swapped corners" in table.stderr


def test_a_name_that_asks_for_a_format_that_is_not_written_makes_no_folder(tmp_path):
    path = save(tmp_path, {"labels.json": RECORDS})
    with pytest.raises(KenpinError, match=r"not written as \.csv"):
        CliRunner().invoke(app, ["convert", str(path), str(tmp_path / "out.csv")], catch_exceptions=False)
    assert not (tmp_path / "out.csv").exists()


def test_convert_writes_one_annotators_answers_with_their_photos(tmp_path):
    path = save(tmp_path, {"labels.json": RECORDS, "photos/a.jpg": blank_photo(), "photos/b.jpg": blank_photo()})
    command = ("datasets", "convert", path, tmp_path / "out.zip", "--format", "yolo", "--images", tmp_path / "photos")
    refused = kenpin(*command)
    assert (refused.returncode, "Choose one annotator" in refused.stderr) == (1, True)
    assert kenpin(*command, "--annotator", "b").returncode == 0
    found = read(tmp_path / "out.zip")
    assert (len(found.answers), objects(found)) == (2, [("みかん", [10, 20, 30, 40])])
