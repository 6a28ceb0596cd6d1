import unicodedata

import pytest

from kenpin.errors import KenpinError
from kenpin.stats.names import describe_spellings, match_images, natural_key, unify_labels


@pytest.mark.parametrize(
    ("truth", "other"),
    [
        ("orange", "Orange "),
        ("traffic light", "traffic_light"),
        ("ミカン", "ﾐｶﾝ"),
        ("A 1", "Ａ　１"),
        ("hot dog", "hotdog"),
    ],
)
def test_labels_that_differ_in_case_spacing_or_width_take_the_first_spelling(truth, other):
    spelling = unify_labels([truth], [other])
    assert spelling == {truth: truth, other: truth}
    assert f"{other!r} as {truth!r}" in describe_spellings(spelling)[0]


def test_spellings_mixed_in_one_source_become_the_one_that_the_others_use():
    assert set(unify_labels(["Cup", "cup"], ["cup"]).values()) == {"cup"}


def test_labels_that_both_sources_tell_apart_stay_apart():
    spelling = unify_labels(["a", "A", "B-1"], ["A", "a", "B1"])
    assert all(old == new for old, new in spelling.items())
    assert describe_spellings(spelling) == []


@pytest.mark.parametrize(
    "name",
    [
        "/home/qa/photos/検品 が.jpg",
        "C:\\photos\\検品 が.JPG",
        "検品 が.png",
        "検品 が",
        unicodedata.normalize("NFD", "検品 が.jpg"),
        "https://files.example/a/%E6%A4%9C%E5%93%81%20%E3%81%8C.jpg?signature=a/b",
        "/data/local-files/?d=set/%E6%A4%9C%E5%93%81%20%E3%81%8C.jpg",
    ],
)
def test_an_image_is_recognised_under_another_folder_extension_or_url(name):
    assert match_images([name, "stray.jpg"], ["val/検品 が.jpg", "val/b.jpg"]) == {name: "val/検品 が.jpg"}


def test_folders_and_extensions_tell_namesakes_apart():
    known = ["1.jpg", "a/1.jpg", "b/1.jpg", "b/1.png"]
    assert match_images([f"/set/{name}" for name in known], known) == {f"/set/{name}": name for name in known}


def test_a_namesake_in_another_folder_is_left_over():
    assert match_images(["x/val/1.jpg", "x/train/1.jpg"], ["val/1.jpg", "val/2.jpg"]) == {"x/val/1.jpg": "val/1.jpg"}


def test_a_dot_in_a_name_is_no_extension():
    assert match_images(["lot.1"], ["lot.2"]) == {}


@pytest.mark.parametrize(
    ("names", "known"),
    [
        (["1.jpg"], ["a/1.jpg", "b/1.jpg"]),
        (["a/1.jpg", "b/1.jpg"], ["1.jpg"]),
        (["1"], ["1.jpg", "1.png"]),
        (["a/1.jpg", "c/1.jpg"], ["a/1.jpg", "b/1.jpg"]),
    ],
)
def test_an_ambiguous_name_is_refused(names, known):
    with pytest.raises(KenpinError, match="Cannot tell which image is which"):
        match_images(names, known)


def test_numbers_in_names_sort_by_value():
    assert sorted(["a10", "a2", "a02"], key=natural_key) == ["a02", "a2", "a10"]
