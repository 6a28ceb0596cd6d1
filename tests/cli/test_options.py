import pytest

from kenpin.cli.options import label_names, model_path
from kenpin.errors import KenpinError


@pytest.mark.parametrize("typed", ["みかん,red apple", " みかん , red apple, ", "みかん、red apple"])
def test_labels_are_typed_between_commas(typed):
    assert label_names(typed) == ["みかん", "red apple"]


def test_a_list_may_be_longer_than_any_file_name():
    assert len(label_names(",".join(f"label {number}" for number in range(500)))) == 500


@pytest.mark.parametrize("saved", ["みかん\nnut, M6", "\ufeffみかん \r\n\r\nnut, M6\r\n\r\n"])
def test_labels_are_read_from_a_file_however_it_was_saved(tmp_path, saved):
    (tmp_path / "labels.txt").write_bytes(saved.encode())
    assert label_names(str(tmp_path / "labels.txt")) == ["みかん", "nut, M6"]


def test_a_file_of_labels_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "labels.txt").write_text("みかん", "cp932")
    with pytest.raises(KenpinError, match="UTF-8"):
        label_names(str(tmp_path / "labels.txt"))


@pytest.mark.parametrize(("typed", "message"), [("absent/labels.txt", "does not exist"), (" , ", "no label")])
def test_a_mistake_does_not_become_a_label(typed, message):
    with pytest.raises(KenpinError, match=message):
        label_names(typed)


def test_an_onnx_file_is_used_where_it_lies(tmp_path):
    (tmp_path / "mine.onnx").touch()
    assert model_path(str(tmp_path / "mine.onnx")) == tmp_path / "mine.onnx"


def test_a_command_takes_the_model_of_the_environment_unless_it_is_given_one(tmp_path, monkeypatch):
    for name in ("set.onnx", "given.onnx"):
        (tmp_path / name).touch()
    monkeypatch.setenv("KENPIN_MODEL", str(tmp_path / "set.onnx"))
    assert [model_path(given).name for given in (None, str(tmp_path / "given.onnx"))] == ["set.onnx", "given.onnx"]
