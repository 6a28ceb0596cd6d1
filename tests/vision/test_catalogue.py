import hashlib
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kenpin.errors import KenpinError, NotFoundError
from kenpin.vision import download
from kenpin.vision.catalogue import CATALOGUE, fetch, models_dir, recorded_default, resolve
from kenpin.vision.download import DownloadError


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/")
        self.server.requests.append(name)
        body = self.server.files.get(name)
        time.sleep(self.server.delay)
        self.send_response(404 if body is None else 302 if isinstance(body, str) else 200)
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body) + self.server.withheld))
        elif body:
            self.send_header("Location", body)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """A loopback mirror of a catalogue in which each model's content is its own name."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.files, server.requests, server.delay, server.withheld = {}, [], 0, 0
    for name, entry in CATALOGUE.items():
        server.files[entry.published_as] = name.encode()
        monkeypatch.setitem(CATALOGUE, name, replace(entry, sha256=hashlib.sha256(name.encode()).hexdigest()))
    monkeypatch.setattr(
        "kenpin.vision.detr.assemble.assemble", lambda weights, target: target.write_text(f"[{weights.read_text()}]")
    )
    monkeypatch.setenv("KENPIN_MODEL_MIRROR", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("KENPIN_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    with server:
        yield server
        server.shutdown()


def stored():
    return sorted(path.name for path in models_dir().rglob("*") if path.suffix != ".lock")


def test_a_model_is_downloaded_once_with_progress_on_standard_error(mirror, capsys):
    assert fetch("yolox-nano").read_text() == "yolox-nano"
    assert fetch("yolox-nano") == CATALOGUE["yolox-nano"].path
    assert mirror.requests == ["yolox_nano.onnx"]
    printed = capsys.readouterr()
    assert (printed.out, "100%" in printed.err) == ("", True)


def test_redirects_are_followed(mirror):
    mirror.files |= {"yolo11n.onnx": "/elsewhere", "elsewhere": b"yolo11n"}
    assert fetch("yolo11n").read_text() == "yolo11n"


def test_a_file_with_another_checksum_is_refused_and_not_kept(mirror):
    mirror.files["yolo11n.onnx"] = b"<html>Sign in to use this network</html>"
    with pytest.raises(DownloadError, match="expected SHA-256"):
        fetch("yolo11n")
    assert stored() == []


def test_a_broken_download_leaves_nothing_and_can_be_repeated(mirror):
    mirror.withheld = 100
    with pytest.raises(DownloadError, match="yolo11n"):
        fetch("yolo11n")
    assert stored() == []
    mirror.withheld = 0
    assert fetch("yolo11n").read_text() == "yolo11n"


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr(download, "SILENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("KENPIN_MODEL_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(DownloadError, match="timed out"):
            fetch("yolo11n")


def test_the_password_of_a_mirror_is_not_printed(mirror, monkeypatch, capsys):
    monkeypatch.setenv("KENPIN_MODEL_MIRROR", f"http://user:secret@127.0.0.1:{mirror.server_port}")
    fetch("yolo11n")
    assert "secret" not in capsys.readouterr().err


def test_simultaneous_first_runs_download_once(mirror):
    mirror.delay = 0.2
    with ThreadPoolExecutor(6) as threads:
        paths = set(threads.map(resolve, [None, "yolo11n"] * 3))
    assert [path.read_text() for path in paths] == ["yolo11n"]
    assert mirror.requests == ["yolo11n.onnx"]


def test_the_first_run_takes_yolo():
    assert recorded_default() is None
    assert resolve(None).read_text() == "yolo11n"
    assert recorded_default() == "yolo11n"


def test_without_yolo_the_first_run_says_so_and_takes_detr_for_good(mirror, capsys):
    yolo = mirror.files.pop("yolo11n.onnx")
    assert resolve(None).read_text() == "[detr-resnet-50]"
    said = capsys.readouterr().err
    assert "Could not download yolo11n: the server answered 404" in said
    assert "Taking detr-resnet-50" in said

    mirror.files["yolo11n.onnx"] = yolo
    fetch("yolo11n")
    assert resolve(None).read_text() == "[detr-resnet-50]"
    assert stored() == ["default.txt", "detr-resnet-50.onnx", "yolo11n.onnx"]


def test_a_recorded_default_that_cannot_be_had_is_not_replaced(mirror):
    resolve(None).unlink()
    del mirror.files["yolo11n.onnx"]
    with pytest.raises(DownloadError, match="yolo11n"):
        resolve(None)
    assert recorded_default() == "yolo11n"


def test_a_named_model_is_never_replaced(mirror):
    del mirror.files["yolo11n.onnx"]
    with pytest.raises(DownloadError, match="yolo11n"):
        resolve("yolo11n")
    assert mirror.requests == ["yolo11n.onnx"]


def test_a_first_run_that_gets_no_model_records_nothing(mirror):
    mirror.files.clear()
    with pytest.raises(DownloadError, match="detr-resnet-50"):
        resolve(None)
    assert recorded_default() is None


def test_files_copied_into_the_folder_need_no_network(mirror):
    models_dir().mkdir()
    for name in ("yolo11n", "detr-resnet-50"):
        (models_dir() / CATALOGUE[name].published_as).write_text(name)
        assert name in fetch(name).read_text()
    assert mirror.requests == []


def test_another_file_under_a_catalogue_name_is_neither_used_nor_overwritten():
    models_dir().mkdir()
    CATALOGUE["yolo11n"].path.write_text("fine-tuned")
    with pytest.raises(KenpinError, match="is not the published yolo11n"):
        resolve(None)
    assert CATALOGUE["yolo11n"].path.read_text() == "fine-tuned"


def test_a_file_at_hand_comes_before_the_catalogue(tmp_path, mirror):
    (tmp_path / "yolo11n.pt").write_text("mine")
    assert resolve("yolo11n.pt") == tmp_path / "yolo11n.pt"
    assert mirror.requests == []


def test_an_unknown_model_is_refused_with_the_names_that_exist():
    with pytest.raises(NotFoundError, match=r"'yolo99'.*yolox-nano"):
        resolve("yolo99")


def test_a_folder_that_cannot_be_written_names_the_setting(tmp_path):
    (tmp_path / "models").write_text("a file")
    with pytest.raises(KenpinError, match="KENPIN_MODELS_DIR"):
        resolve(None)
