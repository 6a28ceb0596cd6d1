"""Schemathesis runs in this process with no worker, and any attempt to look up or reach an address fails the test."""

import os
import re
import socket
from itertools import count

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jsonschema_rs import Draft202012Validator
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.python.asgi import get_client
from schemathesis.specs.openapi import checks

from kenpin.cli.wiring import HTTP_SERVICES
from kenpin.gateway.description import describe
from kenpin.gateway.service import SERVICE
from kenpin.web.app import create_app
from tests.support.outcomes import feed
from tests.support.resources import Resources, routes_of

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "5"))  # for each call, valid and invalid each
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def document(service):
    return service.api.get("/openapi.json").raise_for_status().json()


def faults_in(value, schema, document):
    validator = Draft202012Validator(schema | {"components": document["components"]}, offline=True)
    return [error.message for error in validator.iter_errors(value)]


def test_every_call_is_described_with_its_access_errors_and_a_valid_example(service, document):
    schemathesis.openapi.from_dict(document).validate()
    calls = {(method.upper(), path): call for path, item in document["paths"].items() for method, call in item.items()}
    assert {route for route in routes_of(service.app) if route[1].startswith("/v1/")} <= calls.keys()
    assert len({call["operationId"] for call in calls.values()}) == len(calls)
    for route, call in calls.items():
        assert call.get("description"), route
        assert route[1] in ("/healthz", "/readyz") or (call["security"] and {"401", "403"} <= call["responses"].keys())
        for answer in call["responses"].values():
            if "example" in (content := answer.get("content", {}).get("application/json", {})):
                assert faults_in(content["example"], content["schema"], document) == [], route


def test_the_gateway_alone_describes_the_services_beside_it_too(service, document):
    alone = create_app(service.backend, [SERVICE])
    alone.state.served_elsewhere = [HTTP_SERVICES["review"]]
    assert describe(alone) == document


def test_events_fit_the_description_of_webhooks(service, document):
    service.job()
    schema = document["webhooks"]["event"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert [faults_in(event, schema, document) for event in feed(service)] == [[]]


def test_the_reference_page_shows_every_call_and_loads_nothing_from_elsewhere(service, document):
    page = service.api.get("/docs", headers=service.key("client")).raise_for_status().text
    assert all(f'id="{call["operationId"]}"' in page for item in document["paths"].values() for call in item.values())
    assert "&lt;code" not in page
    assert all(address.startswith(("/", "#")) for address in re.findall(r'(?:href|src)="(.*?)"', page))
    assert all(f'id="{anchor}"' in page for anchor in re.findall(r'href="#(.*?)"', page))


@pytest.mark.parametrize("database", [os.environ.get("FUZZ_DATABASE", "postgresql")])  # the stricter of the two
def test_schemathesis_finds_no_server_error_and_no_departure_from_the_description(service, document, monkeypatch):
    resources, faults, contacts, turn = Resources(service), {}, [], count()

    def refuse_contact(*arguments, **_):
        contacts.append(arguments)
        raise OSError("no network in this test")

    for owner, name in ((socket, "getaddrinfo"), (socket, "gethostbyname"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, refuse_contact)
    schema = schemathesis.openapi.from_dict(document)
    schema.app = service.app

    def attempt(case):
        if next(turn) % 4:  # Mostly real things, so that the code behind the look-up runs.
            case.path_parameters = resources.parameters(case.path)
        if isinstance(case.query, dict) and "wait" in case.query:
            case.query["wait"] = 0
        headers = {name: text for name, text in (case.headers or {}).items() if name.lower() != "authorization"}
        case.headers = type(case.headers or {})(headers | resources.reviewer.headers)
        try:
            case.validate_response(case.call(session=session), checks=CHECKS)
        except (Exception, BaseExceptionGroup) as error:
            causes = "; ".join(map(str, getattr(error, "exceptions", [repr(error)])))
            faults[case.operation.label] = f"{causes[:500]}\n  {case.path_parameters} {case.query} {case.body!r:.300}"

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(data=st.data())
    def fuzz(operation, mode, data):
        attempt(data.draw(operation.as_strategy(generation_mode=mode)))

    with get_client(service.app) as session:
        for method, path in routes_of(service.app):
            if (described := document["paths"].get(path, {}).get(method.lower())) and path != "/readyz":
                has_input = "requestBody" in described or any(
                    p["in"] == "query" for p in described.get("parameters", [])
                )
                for mode in GenerationMode if has_input else [GenerationMode.POSITIVE]:
                    fuzz(schema[path][method], mode)
    assert contacts == []
    assert not faults, "\n".join(f"{call}: {fault}" for call, fault in faults.items())
