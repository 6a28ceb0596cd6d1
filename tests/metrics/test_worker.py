"""`kenpin worker metrics` on PostgreSQL and Redis."""

import psutil

from tests.support.daemons import eventually
from tests.support.data_sets import labelled_photos, upload
from tests.support.runs import is_gone
from tests.support.server import Server


def test_an_evaluation_whose_worker_is_killed_is_finished_by_the_next(tmp_path, tiny, postgres, redis):
    settings = {"database_url": postgres.new_database(), "redis_url": redis.url, "lease_seconds": 2}
    with Server(tmp_path, tiny, workers=("inference", "metrics"), **settings) as server:
        asked = {"dataset_id": upload(server.api, labelled_photos(40)), "min_recall": 0.5}
        url = f"/v1/runs/{server.api.post('/v1/projects/default/evaluations', json=asked).json()['id']}"

        eventually(lambda: (server.api.get(url).json()["progress"] or {}).get("stage") == "Running the model", 120)
        family = psutil.Process(server.processes["metrics"].pid).children(recursive=True)
        server.kill("metrics")
        eventually(lambda: all(is_gone(each.pid) for each in family))
        server.start_worker("metrics")

        run = eventually(lambda: (run := server.api.get(url).json())["finished_at"] and run, 120)
        assert (run["status"], run["attempts"]) == ("done", 2), run["error"]
        assert [run["result"]["overall"][name] for name in ("tp", "fp", "fn")] == [80, 40, 40]
        assert run["result"]["acceptance"]["verdict"] == "passed"
        assert len(server.api.get("/v1/events").json()["items"]) == 1
        assert len(psutil.Process(server.processes["metrics"].pid).children(recursive=True)) == 1
