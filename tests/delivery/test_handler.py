import ssl
import subprocess
from contextlib import ExitStack
from datetime import timedelta

import pytest
from sqlalchemy import update
from standardwebhooks import WebhookVerificationError

from kenpin.delivery import courier, outbox, schedule
from kenpin.delivery.handler import PER_RECEIVER, Delivery
from kenpin.store.events import Kind, emit
from kenpin.store.ids import now
from kenpin.store.signals import Queue
from kenpin.store.tables.events import deliveries, webhooks
from tests.support.daemons import eventually
from tests.support.fixtures import on_both_databases
from tests.support.outcomes import DOUBTFUL, SURE, feed, skip_the_pauses
from tests.support.receiver import Receiver
from tests.support.reference import program


@pytest.fixture
def service_settings():
    return {"webhook_networks": "127.0.0.1/32"}


@pytest.fixture
def listen():
    with ExitStack() as stack:
        yield lambda *answer, **options: stack.enter_context(Receiver(*answer, **options))


class Hook:
    def __init__(self, service, url, project="default", **fields):
        self.api = service.api
        made = self.api.post(f"/v1/projects/{project}/webhooks", json={"url": url} | fields).raise_for_status().json()
        self.id, self.secret, self.path = made["id"], made["secret"], f"/v1/webhooks/{made['id']}"

    def log(self, **query):
        return self.api.get(f"{self.path}/deliveries", params=query).json()["items"]

    def last_attempt(self):
        return self.log()[0]["attempts"][-1]


def alert(service, count=1):
    with service.db.write() as connection:
        for number in range(count):
            emit(connection, "default", Kind.ALERT, {"id": number})


def deliver(service):
    service.work(Queue.DELIVERY)


def resolving_to(monkeypatch, *answers):
    """Stand in for DNS, with one list of loopback addresses for each look-up."""
    remaining = list(answers)

    async def resolve(_):
        return remaining.pop(0)

    monkeypatch.setattr(courier, "resolve", resolve)
    return remaining


@on_both_databases
def test_a_webhook_gets_the_signed_events_that_it_wants_as_the_feed_shows_them(service, listen):
    service.api.post("/v1/projects", json={"name": "dock"})
    everything, finals, elsewhere = listen(), listen(), listen()
    hook = Hook(service, f"{everything.url}?token=1")
    Hook(service, finals.url, types=["job.final"])
    Hook(service, elsewhere.url, project="dock")
    service.job(("red", SURE), reference="発注-1")
    service.job(("red", DOUBTFUL))
    deliver(service)
    got = sorted(everything.requests, key=lambda request: request.headers["webhook-id"])
    assert [request.verified(hook.secret) for request in got] == feed(service)
    assert [(request.headers["webhook-id"], request.path) for request in got] == [
        (event["id"], "/kenpin?token=1") for event in feed(service)
    ]
    assert (len(finals.requests), elsewhere.requests) == (1, [])
    assert hook.secret not in service.api.get(hook.path).text + service.api.get(f"/webhooks/{hook.id}").text


@on_both_databases
def test_the_worker_is_woken_only_for_an_event_that_a_webhook_wants(service, listen):
    Hook(service, listen().url, types=["report.finished"])
    with service.db.write() as connection:
        emit(connection, "default", Kind.ALERT, {})
        assert connection.info["rings"] == []
        emit(connection, "default", Kind.REPORT_FINISHED, {})
        assert connection.info["rings"] == [Queue.DELIVERY]


@on_both_databases
def test_a_failure_is_logged_retried_given_up_and_resent_with_the_same_body(service, listen):
    receiver = listen(lambda handler: handler.send_error(500, explain="ledger locked"))
    hook = Hook(service, receiver.url)
    alert(service)
    deliver(service)
    assert (hook.log()[0]["state"], hook.last_attempt()["status_code"]) == ("pending", 500)
    assert "ledger locked" in hook.last_attempt()["response"]

    with service.db.write() as connection:
        connection.execute(update(deliveries).values(tries=schedule.MOST_TRIES - 1, due_at=now()))
    deliver(service)
    assert (len(hook.log(state="failed")), service.api.get(hook.path).json()["failed"]) == (1, 1)

    receiver.answer = lambda _: 200
    for path in ("resend", f"deliveries/{hook.log()[0]['event_id']}/resend"):
        service.api.post(f"{hook.path}/{path}").raise_for_status()
        deliver(service)
    assert [attempt["status_code"] for attempt in hook.log(state="delivered")[0]["attempts"]] == [500, 500, 200, 200]
    assert len({(request.body, request.headers["webhook-id"]) for request in receiver.requests}) == 1


def test_retries_start_within_seconds_and_go_on_for_three_days():
    pauses = [schedule.pause_after(tries) for tries in range(1, schedule.MOST_TRIES)]
    assert pauses[0] < timedelta(seconds=2)
    assert timedelta(days=3) < sum(pauses, timedelta()) < timedelta(days=4)
    assert timedelta(seconds=90) <= schedule.pause_after(1, 90) < schedule.pause_after(1, 10**9) < timedelta(hours=3)


def test_a_receiver_that_hangs_holds_a_few_requests_and_delays_no_other(service, listen):
    hanging, healthy = listen(lambda handler: handler.server.closing.wait() and 204), listen()
    stuck = Hook(service, hanging.url)
    Hook(service, healthy.url)
    alert(service, 40)
    handler = Delivery(service.backend)
    eventually(lambda: handler.step("lease") and len(healthy.requests) == 40 and len(hanging.requests) >= PER_RECEIVER)
    assert len(hanging.requests) == PER_RECEIVER
    assert not any(delivery["attempts"] for delivery in stuck.log())
    hanging.closing.set()
    eventually(lambda: not handler.step("lease"))
    assert len(hanging.accepted) == 40


def test_an_answer_that_trickles_or_never_ends_is_cut_off(service, listen, monkeypatch):
    def answering(start, piece, pause):
        def answer(handler):
            handler.wfile.write(start)
            while not handler.server.closing.wait(pause):
                handler.wfile.write(piece)

        return Hook(service, listen(answer).url)

    monkeypatch.setattr(courier, "DEADLINE_SECONDS", 1)
    trickling = answering(b"HTTP/1.1 200 OK\r\nX: ", b"x", 0.05)
    endless = answering(b"HTTP/1.1 503 Busy\r\nRetry-After: 600\r\n\r\n", b"x\0\xff" * 9_999, 0)
    talkative = answering(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 9_999, 0)
    alert(service)
    deliver(service)
    assert trickling.last_attempt()["error"] == "No answer within 1 s."
    assert 0 < len(endless.last_attempt()["response"]) <= 500
    assert endless.log()[0]["next_attempt_at"] > (now() + timedelta(seconds=500)).isoformat()
    assert talkative.log()[0]["state"] == "delivered"


def test_neither_a_redirect_nor_a_proxy_from_the_environment_is_followed(service, listen, monkeypatch):
    other = listen()
    for variable in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(variable, other.url)
    redirect = f"HTTP/1.1 307 Moved\r\nLocation: {other.url}\r\nContent-Length: 0\r\n\r\n".encode()
    hook = Hook(service, listen(lambda handler: handler.wfile.write(redirect) and None).url)
    alert(service)
    deliver(service)
    assert "Redirects are not followed" in hook.last_attempt()["error"]
    assert other.requests == []


@pytest.mark.parametrize("service_settings", [{}])
def test_by_default_nothing_reaches_a_private_address_however_it_is_spelt(service, listen, monkeypatch):
    receiver = listen()
    for host in ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"):
        refused = service.api.post(
            "/v1/projects/default/webhooks", json={"url": receiver.url.replace("127.0.0.1", host)}
        )
        assert "KENPIN_WEBHOOK_NETWORKS=127.0.0.1/32" in refused.json()["detail"]
    resolving_to(monkeypatch, ["127.0.0.1"])
    hook = Hook(service, receiver.url.replace("127.0.0.1", "erp.test"))
    alert(service)
    deliver(service)
    assert "KENPIN_WEBHOOK_NETWORKS=127.0.0.1/32" in hook.last_attempt()["error"]
    assert receiver.requests == []


def test_a_name_is_resolved_once_and_its_certificate_is_checked(service, listen, monkeypatch, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=erp.test -addext"
    command = [program("openssl", "openssl"), *options.split(), "subjectAltName=DNS:erp.test"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    receiver, unused = listen(tls=tls), resolving_to(monkeypatch, ["127.0.0.1"], ["127.0.0.1"])
    _, impostor = (Hook(service, f"https://{name}:{receiver.server_port}/") for name in ("erp.test", "other.test"))
    alert(service)
    deliver(service)
    assert [request.headers["host"] for request in receiver.requests] == [f"erp.test:{receiver.server_port}"]
    assert "CERTIFICATE_VERIFY_FAILED" in impostor.last_attempt()["error"]
    assert unused == []


def test_after_a_rotation_both_secrets_sign_until_the_overlap_ends(service, listen):
    receiver = listen()
    hook = Hook(service, receiver.url)
    new = service.api.post(f"{hook.path}/rotate-secret").json()["secret"]
    alert(service)
    deliver(service)
    assert receiver.requests[0].verified(hook.secret) == receiver.requests[0].verified(new)
    with service.db.write() as connection:
        connection.execute(update(webhooks).values(old_secret_until=now()))
    alert(service)
    deliver(service)
    newest = service.api.post(f"{hook.path}/rotate-secret", json={"overlap_hours": 0}).json()["secret"]
    alert(service)
    deliver(service)
    for request, old, current in zip(receiver.requests[1:], (hook.secret, new), (new, newest), strict=True):
        request.verified(current)
        with pytest.raises(WebhookVerificationError):
            request.verified(old)


def test_events_wait_through_a_pause_and_follow_a_mended_address(service, listen):
    wrong, right = listen(lambda _: 404), listen()
    hook = Hook(service, wrong.url, types=["alert.raised"])
    service.api.patch(hook.path, json={"paused": True})
    alert(service)
    deliver(service)
    assert wrong.requests == []
    service.api.patch(hook.path, json={"paused": False})
    deliver(service)
    assert service.api.patch(hook.path, json={"url": right.url}).json()["types"] == ["alert.raised"]
    deliver(service)
    assert (bool(wrong.requests), len(right.requests)) == (True, 1)


def test_a_test_event_is_tried_once_and_stays_out_of_the_feed(service, listen):
    receiver = listen(lambda _: 500)
    hook = Hook(service, receiver.url, types=["job.final"])
    service.api.post(f"{hook.path}/test")
    deliver(service)
    assert receiver.requests[0].verified(hook.secret)["type"] == "webhook.test"
    assert (hook.log()[0]["state"], feed(service)) == ("failed", [])


@on_both_databases
def test_what_a_lost_worker_held_is_sent_again_and_old_log_entries_go(service, listen, monkeypatch):
    hook, paused = Hook(service, listen().url), Hook(service, listen().url)
    service.api.patch(paused.path, json={"paused": True})
    alert(service)
    with service.db.write() as connection:
        assert outbox.claim(connection, hook.id, 8, "a-lost-lease")
    deliver(service)
    skip_the_pauses(service.db)
    deliver(service)
    assert [attempt["status_code"] for attempt in hook.log()[0]["attempts"]] == [None, 204]
    monkeypatch.setattr(outbox, "_LOG_KEPT", timedelta())
    Delivery(service.backend).sweep()
    assert (hook.log(), len(paused.log()), len(feed(service))) == ([], 1, 1)
