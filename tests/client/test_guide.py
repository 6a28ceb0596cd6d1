"""Runs the examples of the integration guide, in their order, against a real server."""

import csv
import re
import subprocess
from pathlib import Path

from tests.support.command import KENPIN, environment
from tests.support.daemons import eventually
from tests.support.data_sets import zipped
from tests.support.models import scene, things
from tests.support.receiver import Receiver
from tests.support.reference import program
from tests.support.server import ADMIN_KEY

GUIDE = Path(__file__).parents[2] / "docs" / "integration.md"


def test_the_examples_of_the_guide_work(server, project, tmp_path, monkeypatch, capsys):
    photo = scene(*things(("red", 0.9), ("red", 0.8)))
    (tmp_path / "photos").mkdir()
    for name in ("photo.jpg", "photos/a.jpg", "photos/b.jpg"):
        (tmp_path / name).write_bytes(photo)
    (tmp_path / "photos.zip").write_bytes(zipped({"c.jpg": photo}))
    key = server.api.post("/v1/keys", json={"name": f"guide-{project}", "project": project}).json()["key"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KENPIN_URL", server.url)
    monkeypatch.setenv("KENPIN_KEY", key)
    python, printed = {}, ""
    path = ":".join(str(Path(each).parent) for each in (KENPIN, program("curl", "curl"), "/bin/sh"))

    with Receiver(lambda _: 204) as receiver:
        given = {"KENPIN_URL": server.url, "KENPIN_KEY": key, "KENPIN_ADMIN_KEY": ADMIN_KEY, "PROJECT": project}
        env = environment(**given, RECEIVER_URL=receiver.url, PATH=path)
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", GUIDE.read_text("utf-8"), re.S | re.M):
            if language == "python":
                exec(code, python)
                continue
            done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], env=env, capture_output=True, text=True)
            assert done.returncode == 0, (code, done.stdout, done.stderr)
            printed += done.stdout
        python["kenpin"].close()
        [secret] = re.findall(r'"(whsec_.*?)"', printed)
        eventually(lambda: len(receiver.requests) == 6 + 3)  # the photos and the batches since it was added
    server.api.delete(f"/v1/webhooks/{server.api.get(f'/v1/projects/{project}/webhooks').json()['items'][0]['id']}")

    assert {python["receive"](secret, request.body, request.headers) for request in receiver.requests * 2} == {204}
    assert python["receive"](secret, receiver.requests[0].body + b" ", receiver.requests[0].headers) == 401
    assert len(python["newest"]) == 8
    assert printed.count('"counts":{"red":2}') == 4
    assert "has 2 files: 2 done." in printed
    assert {"final: {'red': 2}", "PO-1184 red 4 4 "} <= set(capsys.readouterr().out.splitlines())
    with (tmp_path / "counts.csv").open(encoding="utf-8-sig") as sheet:
        assert sum(int(row["final_count"]) for row in csv.DictReader(sheet)) == 16
