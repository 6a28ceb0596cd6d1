import json
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.command import kenpin
from tests.support.models import scene, things, tiny_model
from tests.support.reference import reference
from tests.support.server import Server


def test_the_first_start_tells_how_to_get_in_and_a_restart_keeps_the_model(tmp_path, open_page):
    model = tiny_model(tmp_path / "fruit.onnx", labels=("りんご", "lime", "plum"))
    with Server(tmp_path, model, admin_key=None, inference_workers=1) as server:
        said, key_file = server.log.read_text(), server.data_dir / "admin.key"
        key = key_file.read_text().strip()
        assert str(key_file) in said
        assert key not in said
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        sockets = psutil.Process(server.processes["serve"].pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

        page = open_page(server, key=None)
        page.goto(re.search(r"http\S+#\S+", said)[0])
        expect(page.get_by_text("Drop a photo here")).to_be_visible()

        server.kill("serve")
        model.unlink()
        del server.env["KENPIN_MODEL"]
        server.start()
        server.api.headers["Authorization"] = f"Bearer {key}"
        assert server.submit(scene(*things(("red", 0.9))))["result"]["counts"] == {"りんご": 1}


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--port", "{port}"], {}, "Cannot listen on"),
        (["--port", "0", "--data-dir", "{data}"], {}, "Another Kenpin is serving"),
        (["--port", "0", "--model", __file__], {}, "ONNX model"),
        ([], {"KENPIN_MAX_QUEUED_JOBS": "many"}, "KENPIN_MAX_QUEUED_JOBS"),
    ],
)
def test_a_server_that_cannot_start_says_why(server, tmp_path, arguments, env, cause):
    filled = [argument.format(port=server.port, data=server.data_dir) for argument in arguments]
    ran = kenpin("serve", *filled, env=env, cwd=tmp_path, timeout=60)
    assert ran.returncode == 1
    assert cause in ran.stderr
    assert "Traceback" not in ran.stderr


def test_keys_and_people_are_managed_by_command_while_the_server_runs(server, project):
    key = kenpin("keys", "create", "scanner", "--project", project, env=server.env).stdout.strip()
    link = kenpin("users", "add", "reviewer-by-command", "--url", server.url, env=server.env).stdout.strip()
    with server.client(key) as client:
        assert client.get("/v1/me").json()["projects"] == [project]
        assert kenpin("keys", "revoke", "scanner", env=server.env).returncode == 0
        assert client.get("/v1/me").status_code == 401
        assert client.post(
            "/sign-in", json={"secret": link.partition("#")[2]}, headers={"X-Kenpin-Page": "1"}
        ).is_success
    assert "reviewer-by-command" in kenpin("users", "list", env=server.env).stdout


@pytest.fixture(scope="module")
def by_command():
    ran = kenpin(
        "detect", reference("data/coco_val/images"), "--model", reference("models/yolo11n.onnx"), "--format", "jsonl"
    )
    return [json.loads(line) for line in ran.stdout.splitlines()]


@pytest.mark.parametrize("mode", ["embedded", "distributed"])
def test_real_photos_give_the_same_detections_over_http_as_by_command(request, tmp_path, by_command, mode):
    settings = {}
    if mode == "distributed":
        postgres, redis = map(request.getfixturevalue, ["postgres", "redis"])
        settings = {"database_url": postgres.new_database(), "redis_url": redis.url}
    assert len(by_command) == 250
    with Server(tmp_path, reference("models/yolo11n.onnx"), **settings) as server, ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda line: server.submit(Path(line["image"]).read_bytes())["result"], by_command)
        for result, line in zip(results, by_command, strict=True):
            for field in ("width", "height", "detections", "counts"):
                assert result[field] == line[field]
