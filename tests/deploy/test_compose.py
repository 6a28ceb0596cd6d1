"""The compose file as Compose reads it, and its services as plain processes behind the real proxy configuration."""

import json
import re
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import httpx
import pytest

from kenpin.cli.wiring import HANDLERS, HTTP_SERVICES
from kenpin.web.app import routers_of
from tests.support.daemons import eventually, free_port
from tests.support.models import scene, things
from tests.support.receiver import Receiver
from tests.support.reference import REPOSITORY, program
from tests.support.stack import SERVICES, Stack, checkout, compose_config


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return compose_config(checkout(tmp_path_factory.mktemp("compose")), "--profile", "training")


def published(services):
    return {
        (name, port.get("host_ip"), port["published"]) for name in services for port in services[name].get("ports", [])
    }


def test_every_service_is_there_and_only_the_proxy_is_published_on_loopback(services):
    assert services.keys() >= {*HANDLERS, *HTTP_SERVICES, "proxy", "migrate", "postgres", "redis", "training"}
    assert published(services) == {("proxy", "127.0.0.1", "8000")}
    assert services["training"]["profiles"] == ["training"]
    assert services["gateway"]["image"].endswith(f":{version('kenpin')}")


def test_every_service_is_pinned_unprivileged_watched_and_can_be_scaled(services):
    for name, service in services.items():
        assert re.search(r":\d+\.\d+", service["image"])
        assert service["cap_drop"] == ["ALL"]
        assert service.get("user") or "kenpin" in service["image"]
        assert "container_name" not in service
        assert name == "migrate" or (service["healthcheck"]["test"] and service["restart"] == "unless-stopped")


def test_there_is_no_default_password_and_secrets_are_made_once(tmp_path, services):
    secrets = checkout(tmp_path) / ".env"
    made = secrets.read_text()
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] not in made
    subprocess.run(["sh", "deploy/secrets.sh"], cwd=tmp_path, check=True)
    assert (secrets.read_text(), secrets.stat().st_mode & 0o777) == (made, 0o600)
    secrets.write_text("")
    with pytest.raises(ValueError, match="run make up"):
        compose_config(tmp_path)


def test_the_overrides_publish_only_what_they_are_for(tmp_path):
    files = "docker-compose.yml:deploy/tls.yml:deploy/remote-workers.yml"
    lines = {"TLS_DIR": tmp_path, "KENPIN_PUBLIC_URL": "https://kenpin.example", "PRIVATE_ADDRESS": "192.0.2.1"}
    assert published(compose_config(checkout(tmp_path, COMPOSE_FILE=files, **lines))) == {
        ("proxy", "127.0.0.1", "8000"),
        ("proxy", None, "443"),
        ("postgres", "192.0.2.1", "5432"),
        ("redis", "192.0.2.1", "6379"),
    }


@pytest.mark.parametrize("service", HTTP_SERVICES)
def test_the_proxy_sends_each_route_to_the_service_that_has_it(service):
    to_review = re.search(
        r"location ~ (\S+) \{\s+proxy_pass http://\$review", (REPOSITORY / "deploy/proxy/nginx.conf").read_text()
    )[1]
    paths = [route.path for router in routers_of(f"kenpin.{service}") for route in router.routes]
    for path in [*paths, f"/static/{service}/any.js"]:
        assert bool(re.match(to_review, path)) == (service == "review"), path


@pytest.fixture(scope="module")
def stack(tmp_path_factory, tiny, postgres):
    folder, port = tmp_path_factory.mktemp("stack"), free_port()
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout privkey.pem -out fullchain.pem"
    naming = "-subj /CN=kenpin -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl", "openssl"), *f"{making} {naming}".split()], cwd=folder, check=True)
    tls = {"LISTEN_TLS": f"127.0.0.1:{port}", "TLS_DIR": folder}
    settings = {"inference_workers": 1, "webhook_networks": "127.0.0.0/8", "lease_seconds": 5}
    with Stack(folder, tiny, postgres.new_database(), proxy=tls, **settings) as running:
        running.tls_url = f"https://127.0.0.1:{port}"
        yield running


def log_lines(stack, name):
    return [json.loads(line) for line in stack.log(name).read_text().splitlines() if line.startswith("{")]


def test_a_photo_goes_through_proxy_inference_review_and_webhook(stack):
    api, photo = stack.api, scene(*things(("red", 0.4))) + bytes(5_000_000)  # past a proxy's usual limit
    with Receiver() as receiver:
        secret = api.post("/v1/projects/default/webhooks", json={"url": receiver.url}).json()["secret"]
        sent = api.post("/v1/jobs?wait=30", files={"image": photo}, headers={"X-Request-ID": "order-17"})
        assert (sent.json()["status"], sent.headers["X-Request-ID"]) == ("in_review", "order-17")
        task = api.post("/v1/reviews/claim").json()
        assert api.get(task["image_url"]).headers["Content-Type"] == "image/jpeg"
        answer = {"lease": task["lease"], "objects": [{"label": "blue", "box": [8, 8, 32, 32]}]}
        api.post(f"/v1/reviews/{task['id']}/submit", json=answer).raise_for_status()
        eventually(lambda: len(receiver.accepted) == 2)
    events = {event["type"]: event["data"] for event in (each.verified(secret) for each in receiver.accepted)}
    assert (events["job.final"]["id"], events["job.final"]["result"]["counts"]) == (sent.json()["id"], {"blue": 1})

    for name in ("gateway", "inference"):
        assert ("order-17", task["job_id"]) in [
            (each.get("request_id"), each.get("job_id")) for each in log_lines(stack, name)
        ]
    eventually(lambda: task["job_id"] in stack.log("delivery").read_text())
    passwords = [
        stack.services[name]["environment"][key]
        for name, key in [("postgres", "POSTGRES_PASSWORD"), ("redis", "REDISCLI_AUTH")]
    ]
    said = "".join(stack.log(name).read_text() for name in SERVICES)
    assert not any(each in said for each in (stack.key, secret, task["lease"], *passwords))


def test_the_editor_loads_in_a_browser_from_both_services(stack, open_page):
    page, statuses = open_page(stack, stack.key), set()
    page.on("response", lambda response: statuses.add(response.status))
    for path in ("/review", "/review/backlog", "/status"):
        page.goto(path)
    assert max(statuses) < 400


@pytest.mark.parametrize(("has_key", "status"), [(False, b"401"), (True, b"413")])
def test_a_refusal_comes_through_the_proxy_before_the_body_is_sent(stack, has_key, status):
    head = f"POST /v1/jobs HTTP/1.1\r\nHost: kenpin\r\nAuthorization: Bearer {stack.key if has_key else 'none'}\r\n"
    with socket.create_connection(("127.0.0.1", stack.ports["proxy"]), timeout=10) as connection:
        connection.sendall(f"{head}Content-Length: 900000000\r\n\r\n".encode() + bytes(1000))
        assert connection.recv(100).split()[1] == status


def test_a_refusal_reaches_a_caller_who_keeps_sending(stack):
    with stack.client("none") as stranger:
        assert {stranger.post("/v1/jobs", files={"image": bytes(20_000_000)}).status_code for _ in range(5)} == {401}


def test_a_sign_in_over_tls_gets_a_secure_cookie(stack):
    trust = ssl.create_default_context(cafile=stack.folder / "fullchain.pem")
    for url, is_secure in [(stack.tls_url, True), (stack.url, False)]:
        headers = {"X-Kenpin-Page": "1", "X-Forwarded-Proto": "https"}
        answer = httpx.post(
            f"{url}/sign-in", json={"secret": stack.key}, headers=headers, verify=trust, trust_env=False
        )
        assert ("Secure" in answer.headers["Set-Cookie"]) == is_secure


def test_failed_sign_ins_count_against_the_callers_real_address(stack):
    def attempt(address, claimed):
        with stack.client(transport=httpx.HTTPTransport(local_address=address)) as client:
            headers = {"X-Kenpin-Page": "1", "X-Forwarded-For": claimed}
            return client.post("/sign-in", json={"secret": "wrong"}, headers=headers).status_code

    assert [attempt("127.0.0.2", f"192.0.2.{number}") for number in range(11)] == [401] * 10 + [429]
    assert attempt("127.0.0.3", "127.0.0.2") == 401


def passes_its_check(stack, name):
    command = [stack.on_loopback(name, word) for word in stack.services[name]["healthcheck"]["test"][1:]]
    return stack.run_beside(name, *command).returncode == 0


def test_sigterm_drains_each_service_and_its_health_check_then_fails(stack):
    names = [name for name in SERVICES if name != "proxy"]
    for name in names:
        eventually(lambda name=name: passes_its_check(stack, name), 20)

    for name in names[1:]:
        stack.processes[name].send_signal(signal.SIGTERM)
    assert [stack.processes[name].wait(30) for name in names[1:]] == [0] * 4
    assert set(stack.api.get("/readyz").json()["workers"].values()) == {"down"}

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(stack.api.post, "/v1/jobs?wait=25", files={"image": scene()})
        eventually(lambda: stack.api.get("/v1/jobs?status=queued").json()["items"])
        stack.processes["gateway"].send_signal(signal.SIGTERM)
        assert (waiting.result().status_code, waiting.result().json()["status"]) == (202, "queued")
    assert stack.processes["gateway"].wait(30) == 0

    refused = stack.api.get("/v1/jobs")
    assert (refused.status_code, refused.json()["status"], refused.headers["Retry-After"]) == (503, 503, "2")
    for name in ("gateway", "inference"):
        eventually(lambda name=name: not passes_its_check(stack, name), 20)
