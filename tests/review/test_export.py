import zipfile

import pytest

from kenpin import formats
from kenpin.store.intake import image_key
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import DOUBTFUL, SURE, drawn


def export(service, folder, **query):
    path = folder / f"{'-'.join(query.values())}.zip"
    path.write_bytes(service.api.get("/v1/reviews/export", params=query).raise_for_status().content)
    return path


@on_both_databases
def test_reviewed_images_are_exported_with_the_empty_ones_and_without_the_unseen(service, a, tmp_path):
    assert service.api.get("/v1/reviews/export").status_code == 404
    for answer in ({"objects": drawn(("blue", 10), ("red", 60))}, {"objects": []}, {"unusable": True}):
        service.job(DOUBTFUL)
        a.answer(**answer)
    service.job(DOUBTFUL), service.job(SURE)
    for name in ("coco", "yolo"):
        path = export(service, tmp_path, format=name)
        found = formats.read(path)
        assert sorted(map(len, found.rows_by_answer())) == [0, 2]
        assert [found.label_names[each] for each in found.label] == ["blue", "red"]
        assert found.boxes.ravel().tolist() == pytest.approx([10, 100, 30, 120, 60, 100, 80, 120], abs=0.01)
        with zipfile.ZipFile(path) as archive:
            assert sum(each.endswith(".png") for each in archive.namelist()) == 2


def test_an_export_can_be_narrowed_and_names_a_missing_photo(service, a, tmp_path):
    for source in ("dock", "gate"):
        job = service.job(DOUBTFUL, source=source)
        a.answer()
    service.backend.files.delete(image_key(job["id"]))
    path = export(service, tmp_path, source="gate")
    assert len(formats.read(path).answers) == 1
    with zipfile.ZipFile(path) as archive:
        assert job["id"] in archive.read("NOTICES.md").decode()
