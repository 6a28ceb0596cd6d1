import json

import pytest
import yaml

from kenpin import formats
from kenpin.errors import KenpinError
from kenpin.reports.training import Base, Options
from kenpin.training.examples import Source
from kenpin.training.preparation import Material, survey, write_data
from kenpin.training.workspace import Workspace
from tests.support.annotation_files import save
from tests.support.parts import copy_of, sample_backgrounds, scenes

BASE = Base(name="base.pt", sha256="0" * 64, labels=["person", "Gear", "orange"])


def quietly(*_):
    pass


@pytest.fixture(scope="module")
def labelled():
    return scenes(30, sample_backgrounds(), seed=1, size=(320, 240))


@pytest.fixture
def surveyed(tmp_path):
    def run(labelled, tests=None, live=(), **options):
        def stored(folder, name, photo):
            (path := tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(photo)
            return path

        paths = {name: photo and stored("data", name, photo) for name, (photo, _) in labelled.items()}
        records = [{"image": name, "objects": objects} for name, (_, objects) in labelled.items()]
        annotations = formats.read(stored("labels", "labels.json", json.dumps(records).encode()))
        source = Source("set", annotations, lambda answer: paths[answer.image])
        test_photos = [(name, stored("test", name, photo)) for name, (photo, _) in (tests or {}).items()]
        return survey(Material([source], test_photos, live), Options(**options), BASE, "cpu", quietly)

    return run


def names(examples):
    return {each.name for each in examples}


def test_test_photos_and_their_copies_never_enter_training(surveyed, labelled):
    tests = {"a.jpg": labelled["1-0.jpg"], "b.jpg": copy_of(*labelled["1-1.jpg"])}
    findings, parts = surveyed(labelled | {"small.jpg": copy_of(*tests["a.jpg"], quality=40)}, tests)
    leaks = {leak.image: leak.test_image for leak in findings.leaks}
    assert leaks == {"1-0.jpg": "a.jpg", "1-1.jpg": "b.jpg", "small.jpg": "a.jpg"}
    assert names(parts.training + parts.validation) == labelled.keys() - leaks.keys()


def test_near_duplicates_never_straddle_the_split(surveyed, labelled):
    findings, parts = surveyed(labelled | {f"copy/{name}": copy_of(*each) for name, each in labelled.items()})
    training, validation = (
        {name.removeprefix("copy/") for name in names(side)} for side in (parts.training, parts.validation)
    )
    assert not training & validation
    assert findings.near_duplicates == 30
    assert 0.15 <= findings.validation_photos / 60 <= 0.3


def test_the_split_does_not_depend_on_order_or_names(surveyed, labelled):
    _, first = surveyed(labelled)
    _, second = surveyed({f"{n}.jpg": each for n, each in enumerate(reversed(labelled.values()))})
    assert [each.sha256 for each in first.validation] == [each.sha256 for each in second.validation]


def test_a_data_sets_own_split_is_kept_but_for_its_leaks(surveyed, labelled):
    folders = ["train"] * 20 + ["valid"] * 6 + ["test"] * 4
    own = {f"{folder}/{name}": each for folder, (name, each) in zip(folders, labelled.items(), strict=True)}
    leaks = {"valid/again.jpg": copy_of(*labelled["1-0.jpg"]), "train/leak.jpg": copy_of(*labelled["1-29.jpg"])}
    findings, parts = surveyed(own | leaks)
    assert names(parts.validation) == {name for name in own if name.startswith("valid/")}
    assert names(parts.training) == {name for name in own if name.startswith("train/")} | {"valid/again.jpg"}
    assert [(leak.image, leak.test_image) for leak in findings.leaks] == [("train/leak.jpg", "test/1-29.jpg")]


def test_a_split_that_only_the_annotation_files_name_is_kept_too(labelled, tmp_path):
    items = list(labelled.items())
    folders = {"train": items[:20], "valid": items[20:26], "test": items[26:]}
    for folder, some in folders.items():
        records = [{"image": name, "objects": objects} for name, (_, objects) in some]
        save(tmp_path / folder, {name: photo for name, (photo, _) in some} | {"labels.json": json.dumps(records)})
    with formats.open_images(tmp_path) as photo:
        material = Material([Source("set", formats.read(tmp_path), photo)], [], ())
        _, parts = survey(material, Options(), BASE, "cpu", quietly)
    assert (names(parts.training), names(parts.validation)) == (set(dict(items[:20])), set(dict(items[20:26])))


def test_rare_and_forgotten_labels_are_named(surveyed, labelled):
    photo, objects = labelled["1-0.jpg"]
    crowded = {
        name: (photo, [*found, *[{"label": "orange", "box": [n, 0, 40, 40]} for n in range(3)]])
        for name, (photo, found) in labelled.items()
    }
    rare = {"1-0.jpg": (photo, [objects[0] | {"label": "bolt"}])}
    findings, _ = surveyed(crowded | rare, live=["GEAR", "washer"])
    assert list(findings.labels) == ["GEAR", "bolt", "nut", "orange"]
    assert findings.too_few == ["GEAR", "bolt", "nut"]
    assert findings.forgotten == ["washer", "person"]
    assert "No validation photo holds bolt" in " ".join(findings.warnings())


def test_only_the_chosen_labels_are_learnt(surveyed, labelled):
    assert list(surveyed(labelled, labels=["NUT"])[0].labels) == ["nut"]
    with pytest.raises(KenpinError, match="No label is called 'nuts'"):
        surveyed(labelled, labels=["nuts"])


def test_photos_that_cannot_be_used_are_named_and_left_out(surveyed, labelled):
    findings, _ = surveyed(labelled | {"gone.jpg": (None, []), "broken.jpg": (b"%PDF-1.4", [])})
    assert findings.training_photos + findings.validation_photos == 30
    assert all(name in " ".join(findings.notices) for name in ("gone.jpg", "broken.jpg"))


def test_data_that_leaves_nothing_to_learn_or_check_is_refused(surveyed, labelled):
    one = labelled["1-0.jpg"]
    with pytest.raises(KenpinError, match="Of the 2 photos, 1 are near-duplicates"):
        surveyed({"a.jpg": one, "b.jpg": copy_of(*one)})
    with pytest.raises(KenpinError, match="left out, as they are in a test set"):
        surveyed({"a.jpg": one}, {"a.jpg": one})


def test_small_objects_get_a_larger_image_size(surveyed, labelled):
    def of_side(side):
        boxed = {name: (photo, [{"label": "nut", "box": [0, 0, side, side]}]) for name, (photo, _) in labelled.items()}
        return surveyed(dict([*boxed.items()][:5]))[0]

    assert [of_side(side).recipe.image_size for side in (60, 16, 3)] == [320, 512, 640]
    assert "under 8 pixels" in " ".join(of_side(3).notices)


def test_the_written_data_has_reduced_photos_and_the_same_boxes(surveyed, labelled, tmp_path):
    findings, parts = surveyed(labelled, image_size=160)
    place = Workspace(tmp_path / "work")
    place.folder.mkdir()
    write_data(place, parts, findings, quietly)
    assert list(yaml.safe_load((place.data / "data.yaml").read_text())["names"].values()) == ["Gear", "nut"]
    written = formats.read(place.data)
    assert {(answer.width, answer.height) for answer in written.answers} == {(160, 120)}
    given = sorted(each["box"] for _, objects in labelled.values() for each in objects)
    assert sorted((written.boxes * 2).round().tolist()) == given
    assert (
        len(formats.read(place.validation).answers)
        == len([*(place.data / "images/val").iterdir()])
        == len(parts.validation)
    )
