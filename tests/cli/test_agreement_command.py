import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kenpin import formats
from kenpin.cli.agreement import app, source_names
from kenpin.errors import KenpinError
from tests.support.annotation_files import save
from tests.support.annotators import Habits, records, simulate
from tests.support.command import kenpin
from tests.support.models import scene
from tests.support.reference import reference


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def measured(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


@pytest.fixture
def study(tmp_path):
    file = tmp_path / "answers.json"
    file.write_text(json.dumps(records(simulate([Habits(miss=0.2)] * 2, 30))))
    return file


def test_a_file_given_twice_is_pointed_out(study):
    assert "given twice" in run(study, study, "--iou", "50%").stderr


def test_the_table_says_why_a_labels_detection_is_undefined(tmp_path):
    kiwi = [{"label": "kiwi", "box": [0, 0, 9, 9]}]
    answers = [{"image": f"{n}.jpg", "annotator": name, "objects": kiwi * (n == 0)} for n in range(3) for name in "ab"]
    (tmp_path / "answers.json").write_text(json.dumps(answers))
    assert 'Detection is "-" where: ' in run(tmp_path / "answers.json").stdout


def test_the_command_prints_the_promised_json_and_writes_truth_that_evaluate_accepts(study, tmp_path):
    truth = tmp_path / "truth.jsonl"
    report = json.loads(kenpin("agreement", study, "--format", "json", "--consensus", truth, check=True).stdout)
    closeness = [report[part][name] for part in ("localisation", "overall") for name in ("sigma", "ks")]
    for estimate in (report["detection"], report["classification"], *closeness):
        assert estimate["interval"][0] <= estimate["value"] <= estimate["interval"][1]
    assert report["coverage"]["images"] == report["coverage"]["measured"] == 30

    listed = list(csv.DictReader((tmp_path / "truth.conflicts.csv").read_text("utf-8-sig").splitlines()))
    assert len(listed) == 2 * len(report["consensus"]["unresolved"]) > 0
    one = tmp_path / "one.json"
    drawn = json.loads(study.read_text())[:30]
    one.write_text(json.dumps([each | {"objects": [o | {"confidence": 1} for o in each["objects"]]} for each in drawn]))
    scores = json.loads(kenpin("evaluate", truth, "--detections", one, "--format", "json", check=True).stdout)
    assert (scores["overall"]["tp"], scores["overall"]["fn"]) == (report["consensus"]["objects"], 0)


def test_the_table_and_the_page_say_what_is_wrong_in_plain_words(study):
    table = run(study).stdout
    assert table.startswith("People miss objects")
    assert f"{measured(study)['detection']['value']:.3f} [" in table
    assert "People miss objects" in run(study, "--format", "html").stdout


def test_a_file_for_each_annotator_in_any_format_gives_the_same_as_one_file(study, tmp_path):
    for name, format in (("a0", "coco"), ("a1", "yolo")):
        own = [record | {"annotator": None} for record in json.loads(study.read_text()) if record["annotator"] == name]
        (tmp_path / f"{name}.draft.json").write_text(json.dumps(own))
        formats.write(formats.read(tmp_path / f"{name}.draft.json"), tmp_path / name, format)
    together, apart = measured(study), measured(tmp_path / "a1", tmp_path / "a0")
    assert [row["annotator"] for row in apart["annotators"]] == ["a0", "a1"]
    assert apart["counts"] == together["counts"]
    assert apart["detection"]["value"] == pytest.approx(together["detection"]["value"], abs=1e-3)


def test_a_shared_folder_of_photos_does_not_give_a_yolo_annotator_empty_answers(tmp_path):
    labels = {f"{who}/{n}.txt": "0 0.5 0.5 0.2 0.2" for who, count in (("a", 4), ("b", 2)) for n in range(count)}
    save(tmp_path, labels | {f"photos/{n}.png": scene() for n in range(5)})
    assert measured(tmp_path / "a", tmp_path / "b", "--images", tmp_path / "photos")["coverage"]["measured"] == 2


def test_kitti_folders_are_compared_as_cuboids(tmp_path):
    for name, shift in (("a", 0), ("b", 1)):
        (tmp_path / name / "label_2").mkdir(parents=True)
        for frame in range(3):
            line = f"Car 0 0 0 10 10 50 50 1.5 2 4 {10 * frame + shift} 1.6 20 0\n"
            (tmp_path / name / "label_2" / f"{frame:06}.txt").write_text(line)
    folders = tmp_path / "a/label_2", tmp_path / "b/label_2"
    report = measured(*folders, "--consensus", tmp_path / "truth.jsonl")
    assert (report["settings"]["iou"], report["mean_iou"]["value"]) == pytest.approx((0.25, 0.6))
    assert formats.read(tmp_path / "truth.jsonl").shapes[0].center[0] == 0.5
    assert measured(*folders, "--shapes", "boxes")["mean_iou"]["value"] == 1


def test_coco_with_rater_ids_is_measured_by_its_polygons():
    file = reference("data/agreement/lvis200/lvis_v1.0_val_doubly_annos_subset200.json")
    report = measured(file, "--max-images", 10)
    assert (report["settings"]["shapes"], report["coverage"]["left_out"]) == ("outlines", 190)
    assert [row["annotator"] for row in report["staple"]["annotators"]] == ["r1", "r2"]


def test_nothing_is_overwritten_and_options_without_effect_are_refused(study):
    before = study.read_bytes()
    with pytest.raises(KenpinError, match="already exists"):
        run(study, "--consensus", study)
    with pytest.raises(KenpinError, match="--consensus PATH"):
        run(study, "--quorum", 2)
    with pytest.raises(KenpinError, match="No image has enough answers"):
        run(study, "--quorum", 3, "--consensus", study.with_name("truth.jsonl"))
    assert (list(study.parent.iterdir()), study.read_bytes()) == ([study], before)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["x/a.json", "y/b.xml"], ["a", "b"]),
        (["a/labels/x.json", "b/labels/x.json"], ["a", "b"]),
        (["a.json", "a.xml"], ["a.json", "a.xml"]),
        (["a.json", "a.json"], ["a (1)", "a (2)"]),
    ],
)
def test_annotators_are_named_by_what_tells_their_paths_apart(paths, names):
    assert source_names(list(map(Path, paths))) == names
