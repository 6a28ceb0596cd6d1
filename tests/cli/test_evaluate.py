import json
import re
from contextlib import closing

import pytest
from typer.testing import CliRunner

from kenpin.cli.evaluate import app
from kenpin.errors import KenpinError
from tests.support.command import kenpin
from tests.support.models import scene, things, tiny_model
from tests.support.reference import reference


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def scored(*arguments):
    return json.loads(invoke(*arguments, "--format", "json").stdout)


def counts(row):
    return row["tp"], row["fp"], row["fn"]


def write(path, content):
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def truth(tmp_path):
    """Three photos, each with a clear red thing, a faint green one, and a blue one that the truth lacks."""
    shown = things(("red", 0.9), ("green", 0.1), ("blue", 0.6))
    for index in range(3):
        (tmp_path / f"{index}.png").write_bytes(scene(*shown))
    labelled = [{"label": thing.label, "box": thing.box} for thing in shown[:2]]
    return write(tmp_path / "truth.json", [{"image": f"{index}.png", "objects": labelled} for index in range(3)])


@pytest.mark.parametrize(("kind", "field", "ap"), [("bbox", "coco", 0.504581), ("segm", "coco_masks", 0.319545)])
def test_cocos_example_gives_its_published_figures(kind, field, ap):
    folder = reference("data/cocoapi")
    found = folder / f"instances_val2014_fake{kind}100_results.json"
    figures = scored(folder / "instances_val2014_100.json", "--detections", found)[field]
    published = (folder / "val2014_fake_eval_res.txt").read_text().split(f"type={kind}")[1]
    assert [f"{value:.3f}" for value in list(figures.values())[:12]] == re.findall(r"\] = (\S+)", published)[:12]
    assert figures["ap"] == pytest.approx(ap, abs=5e-7)


def test_yolo_labels_without_photos_take_the_detections_sizes_or_are_refused(tmp_path):
    (labels := tmp_path / "set/labels").mkdir(parents=True)
    (labels / "a.txt").write_text("0 0.5 0.5 0.5 0.5")
    (labels / "classes.txt").write_text("kiwi")
    record = {"image": "a.jpg", "objects": [{"label": "kiwi", "box": [50, 25, 150, 75], "confidence": 0.9}]}
    sized = write(tmp_path / "sized.json", record | {"width": 200, "height": 100})
    assert counts(scored(labels, "--detections", sized)["overall"]) == (1, 0, 0)
    with pytest.raises(KenpinError, match="fractions of the image in one set and pixels in another"):
        scored(labels, "--detections", write(tmp_path / "unsized.json", record))


@pytest.mark.parametrize(("lowest", "noted"), [(0.25, True), (0.001, False)])
def test_detections_that_were_cut_at_a_threshold_are_pointed_out(truth, tmp_path, lowest, noted):
    objects = [{"label": "red", "box": [0, 0, 9, 9], "confidence": lowest + n / 200} for n in range(100)]
    found = write(tmp_path / "found.json", {"image": "0.png", "objects": objects})
    assert any("AP is too low" in notice for notice in scored(truth, "--detections", found)["notices"]) == noted


def test_a_real_models_detections_give_the_reference_figures():
    folder = reference("data/coco_val")
    result = scored(folder / "instances.json", "--detections", folder / "yolo11n_detections.json")
    assert counts(result["overall"]) == (968, 350, 1059)
    # The reference takes equal scores in the file's order, which moves the sixth decimal.
    figures = [result["coco"][name] for name in ("ap", "ap50", "ap75")]
    assert figures == pytest.approx([0.423208, 0.576647, 0.461591], abs=3e-6)


def test_the_fruit_photo_gives_its_table():
    done = kenpin("evaluate", reference("data/fruits/fruits.json"), "--model", reference("models/yolo11n.onnx"))
    assert done.returncode == 0
    for line in (r"orange +2 +4 +0 +33.3%", r"banana +0 +0 +1 +- +0.0%", r"overall +2 +4 +4 ", "Too few photos"):
        assert re.search(f"^{line}", done.stdout, re.MULTILINE)


def test_four_oranges_of_which_one_is_right_give_the_articles_table(tmp_path):
    fruits = reference("data/fruits/fruits.json")
    record = json.loads(fruits.read_text())
    record["objects"] = [each | {"label": "orange", "confidence": 0.5} for each in record["objects"][1:5]]
    result = scored(fruits, "--detections", write(tmp_path / "found.json", record))
    assert (result["classes"]["orange"]["precision"], result["classes"]["orange"]["recall"]) == (0.25, 0.5)
    assert (result["overall"]["precision"], result["overall"]["recall"]) == (0.25, 1 / 6)


def test_a_model_is_run_below_its_threshold_and_an_unreadable_photo_counts_as_missed(truth, tmp_path):
    (tmp_path / "2.png").write_bytes(b"")
    result = scored(truth, "--model", tiny_model(tmp_path / "tiny.onnx"), "--labelled-by", "team a")
    assert counts(result["overall"]) == (2, 2, 4)
    assert result["classes"]["green"]["ap"] > 0.6
    assert "2.png (The file is empty.)" in result["notices"][0]
    assert result["provenance"]["labelled_by"] == "team a"
    assert result["provenance"]["detections"]["build"]["labels"] == ["red", "green", "blue"]


def test_a_missing_photo_is_refused_before_the_model_runs(truth, tmp_path):
    (tmp_path / "1.png").unlink()
    with pytest.raises(KenpinError, match=r"1 of 3 images: 1\.png"):
        invoke(truth, "--model", "unused.onnx")


def test_the_same_labels_score_the_same_in_another_format_with_opaque_ids(truth, tmp_path):
    coco = {
        "images": [{"id": f"x{-i}", "file_name": f"{i}.png", "width": 320, "height": 256} for i in range(3)],
        "categories": [{"id": 10**15, "name": "red"}, {"id": 0, "name": "green"}],
        "annotations": [
            {"id": 0, "image_id": f"x{-i}", "category_id": category, "bbox": [x, 8, 24, 24]}
            for i in range(3)
            for category, x in ((10**15, 8), (0, 40))
        ],
    }
    found = tmp_path / "found.csv"
    found.write_text("image,label,x1,y1,x2,y2,confidence\n0.png,Red,8,8,32,32,0.9\n1.png,red,90,8,99,32,0.8\n")
    first, second = (scored(each, "--detections", found) for each in (truth, write(tmp_path / "coco.json", coco)))
    assert counts(first["overall"]) == (1, 1, 5)
    assert all(first[field] == second[field] for field in ("overall", "classes", "coco"))
    assert first["provenance"]["labels_sha256"] == second["provenance"]["labels_sha256"]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--min-recall", "20%"], 0),
        (["--min-recall", "0.9"], 4),
        (["--min-recall", "0.9", "--detections", "none.json"], 3),
        (["--min-recall", "90"], 2),
        (["--iou", "nan"], 2),
        (["--baseline-conf", "0.3"], 2),
        (["--map", "red"], 2),
        (["--model", "yolo11n"], 2),
    ],
)
def test_each_verdict_has_its_own_exit_status(truth, tmp_path, monkeypatch, options, status):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "none.json", [])
    assert invoke(truth, "--detections", truth, *options).exit_code == status


def test_a_comparison_is_printed_for_the_chosen_labels(truth, tmp_path):
    nothing = write(tmp_path / "none.json", [])
    options = "--baseline-detections", nothing, "--map", "green=leaf", "--only", "leaf,red"
    printed = invoke(truth, "--detections", truth, *options).stdout
    assert re.search(r"^leaf +- +\+100.0 \[", printed, re.MULTILINE)
    assert "Recall cannot be told apart from the baseline's" in printed


def test_the_report_stands_alone_puts_the_verdict_first_and_keeps_text_as_text(truth, tmp_path, browser):
    name = "<img><script>みかん"
    (tmp_path / "2.png").write_bytes(b"damaged")
    box = {"label": "red", "box": [100, 100, 150, 150], "confidence": 0.8}
    found = write(tmp_path / "found.json", {"image": "0.png", "objects": [box]})
    options = "--baseline-detections", truth, "--map", f"red={name}", "--labelled-by", name, "--min-recall", "0.9"
    report = tmp_path / "report.html"
    report.write_bytes(invoke(truth, "--detections", found, *options, "--format", "html").stdout_bytes)
    with closing(browser.new_page()) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        headings = page.locator("h2").all_inner_texts()
        assert (headings[0], headings[-1]) == ("✗ Acceptance test: failed", "Provenance and method")
        assert name in page.locator("#labels").inner_text()
        assert [page.locator(each).count() for each in ("script, img", ".chart", ".overlay", "image")] == [0, 2, 3, 2]
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
