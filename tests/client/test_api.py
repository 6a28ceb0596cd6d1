import io
import subprocess
import sys
import threading
from datetime import UTC, datetime

import pytest

from kenpin.client import ApiError, Client, ClientError, JobFailedError, UnreachableError, WaitError, api, models
from tests.support.flaky_network import Network, in_turn
from tests.support.models import scene, things
from tests.support.outcomes import DOUBTFUL, SURE, decide
from tests.support.server import ADMIN_KEY

RED, DOUBT = scene(*things(("red", SURE))), scene(*things(("red", DOUBTFUL)))


@pytest.fixture
def network(service):
    return Network(service)


@pytest.fixture
def client(network):
    with Client("http://testserver/", ADMIN_KEY, transport=network) as client:
        yield client


def test_a_photo_becomes_one_job_however_often_the_call_fails(client, network):
    network.mishap = in_turn("lost", 503, "down", 429, 502)
    job = client.submit(io.BytesIO(RED), reference="発注-1", expected_counts={"red": 1})
    assert len(network.carried) == 2
    assert [(each.id, each.reference, each.expected_counts) for each in client.jobs()] == [
        (job.id, "発注-1", {"red": 1})
    ]
    assert len({client.submit(RED, idempotency_key="発注-2").id for _ in range(2)}) == 1


def test_a_refusal_is_raised_at_once_and_an_outage_when_patience_ends(client, network):
    with pytest.raises(ApiError, match="empty") as refusal:
        client.submit(b"")
    assert (refusal.value.status, len(network.carried)) == (422, 1)
    client.retry_seconds, network.mishap = 0.1, lambda _: "down"
    with pytest.raises(UnreachableError, match="testserver"):
        client.job("1")
    network.mishap = lambda _: 200
    with pytest.raises(ApiError, match="not as Kenpin does"):
        client.job("1")
    with pytest.raises(ClientError, match="http://"):
        Client("kenpin.example.com", "key")


def test_waiting_gives_the_first_result_then_the_final_one_or_says_why_not(service, client, monkeypatch):
    monkeypatch.setattr(api, "_LONGEST_WAIT", 0.05)
    job, broken = client.submit(DOUBT), client.submit(RED[:100])
    service.work()
    assert (client.wait(job).final, client.wait(job).detections[0].box) == (False, (8, 8, 32, 32))
    with pytest.raises(WaitError, match="in_review"):
        client.wait(job, "final", timeout=0.1)
    with pytest.raises(JobFailedError):
        client.wait(broken)
    reviewer = threading.Timer(0.2, decide, (service, {"id": job.id}, "blue"))
    reviewer.start()
    assert client.wait(job.id, "final", timeout=60).counts == {"blue": 1}
    reviewer.join()
    assert [result.decided_by for result in client.revisions(job)] == ["model", "reviewer"]


def test_a_batch_goes_in_groups_and_keeps_every_copy_once(service, client, network, monkeypatch):
    monkeypatch.setattr(api, "_FILES_AT_ONCE", 2)
    before, network.mishap = datetime.now(UTC), in_turn("lost", None, "lost", None, 429)
    batch = client.submit_batch([RED] * 5 + [("bad.txt", b"?")], reference="PO-1")
    service.work()
    assert client.wait_for_batch(batch, "final").progress.done == 5
    assert [file.filename for file in client.batch_files(batch, "refused")] == ["bad.txt"]
    assert (len(list(client.jobs(since=before))), list(client.jobs(until=before))) == (5, [])
    assert [group.labels["red"].final_count for group in client.counts("reference")] == [5]
    assert client.events(types=["batch.finished"]).items[0].batch == next(client.batches())


def test_the_clients_types_have_the_fields_that_the_server_describes(service):
    described = service.api.get("/openapi.json").json()["components"]["schemas"].values()
    fields = [set(schema.get("properties", ())) for schema in described]
    assert [kind.__name__ for kind in models.Answer.__subclasses__() if set(kind.model_fields) not in fields] == []


def test_the_client_imports_no_model_or_server_code():
    script = "import sys, kenpin.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[1] for name in loaded if name.startswith("kenpin.")} == {"client"}
    assert not {"numpy", "PIL", "sqlalchemy", "fastapi", "onnxruntime"} & set(loaded)
