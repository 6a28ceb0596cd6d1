import stat
import zipfile

import pytest

from kenpin.errors import KenpinError, LimitError
from kenpin.formats import open_images, read
from kenpin.formats.archives import Archive, ArchiveLimits
from kenpin.shapes.annotations import Answer
from tests.support.annotation_files import blank_photo, save, save_zip

RECORD = {"image": "a.jpg", "objects": []}


@pytest.mark.parametrize("name", ["../a.json", "x/../../a.json", "/a.json", "..\\a.json", "C:\\a.json"])
def test_an_entry_that_points_outside_is_refused(tmp_path, name):
    with pytest.raises(KenpinError, match="points outside the zip"):
        read(save_zip(tmp_path / "a.zip", {"ok.json": RECORD, name: RECORD}))


def test_links_repeats_and_damage_are_refused(tmp_path):
    link = zipfile.ZipInfo("a.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(KenpinError, match="is a link"):
        Archive(save_zip(tmp_path / "a.zip", {link: "elsewhere.jpg"}))
    with pytest.raises(KenpinError, match="twice"):
        Archive(save_zip(tmp_path / "a.zip", {"x/a.jpg": "", "x\\a.jpg": ""}))
    whole = save_zip(tmp_path / "a.zip", {"a.json": RECORD}).read_bytes()
    for damaged in (whole[:-30], whole[:40] + b"\xff\xff" + whole[42:]):
        with pytest.raises(KenpinError, match="damaged"):
            read(save(tmp_path, {"a.zip": damaged}))


@pytest.mark.parametrize("limit", [{"entries": 1}, {"entry_bytes": 9}, {"total_bytes": 19}], ids=str)
def test_each_limit_is_named(tmp_path, limit):
    with pytest.raises(LimitError, match=rf"limit.* is {next(iter(limit.values()))}\."):
        Archive(save_zip(tmp_path / "a.zip", {"a": "x" * 10, "b": "x" * 10}), limits=ArchiveLimits(**limit))


def test_a_zip_whose_directory_points_before_its_start_is_refused(tmp_path):
    whole = save_zip(tmp_path / "a.zip", {"a.json": RECORD}).read_bytes()
    start_of_directory = int.from_bytes(whole[-6:-2], "little")
    damaged = whole[:-6] + (start_of_directory + 1000).to_bytes(4, "little") + whole[-2:]
    with pytest.raises(KenpinError, match=r"a\.json is not where its directory says"):
        read(save(tmp_path, {"a.zip": damaged}))


def test_a_small_zip_that_unpacks_to_a_huge_one_is_refused(tmp_path):
    with pytest.raises(LimitError, match="200 times"):
        read(save_zip(tmp_path / "a.zip", {"a.json": bytes(65 * 2**20)}))


@pytest.mark.parametrize("encoding", ["cp932", "utf-8"])
def test_japanese_names_are_legible_without_the_unicode_flag(tmp_path, encoding):
    name = "検品/表ソ.jpg".encode(encoding)  # in code page 932 both characters end in a backslash
    path = save_zip(tmp_path / "a.zip", {"x" * len(name): "photo", "__MACOSX/._a.jpg": "", ".DS_Store": ""})
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    with Archive(path) as archive:
        assert archive.names == ["検品/表ソ.jpg"]
        assert archive.read("検品/表ソ.jpg") == b"photo"


def test_nothing_in_a_zip_leads_to_a_file_outside_it(tmp_path):
    outside = save(tmp_path, {"images/a.jpg": blank_photo(), "classes.txt": "secret"})
    path = save_zip(
        tmp_path / "a.zip", {"data.yaml": f"path: {tmp_path}\nval: ../images", "labels/a.txt": "0 .5 .5 .1 .1"}
    )
    found = read(path)
    assert (found.answers[0].width, found.label_names) == (None, ("0",))
    with open_images(path) as find:
        assert [find(Answer(name)) for name in (str(outside), "../images/a.jpg", "images/a.jpg")] == [None] * 3


def test_a_lone_file_finds_photos_beside_it_unless_it_is_confined(tmp_path):
    path = save(tmp_path, {"set/a.json": RECORD, "set/images/a.jpg": "in", "other.jpg": "out"})
    with open_images(path) as find:
        assert find(Answer("C:\\old\\a.jpg")).read_text() == "in"
        assert find(Answer("../other.jpg")) is find(Answer(str(tmp_path / "other.jpg"))) is None
    with open_images(path, confined=True) as find:
        assert find(Answer("a.jpg")) is None


def test_a_photo_in_a_zip_is_found_by_the_end_of_its_path_and_never_guessed(tmp_path):
    path = save_zip(tmp_path / "a.zip", {"top/x/1.jpg": "x", "top/y/1.jpg": "y", "top/2.jpg": "j", "top/2.png": "p"})
    with open_images(path) as find:
        photo = find(Answer("old/y/1.jpg"))
        assert (photo.read_text(), find(Answer("2.png")).read_text()) == ("y", "p")
        assert find(Answer("1.jpg")) is None
    assert not photo.exists()
