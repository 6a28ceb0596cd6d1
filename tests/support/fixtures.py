"""Fixtures for the tests of the server."""

import shutil
from contextlib import closing

import pytest

from tests.support.daemons import Postgres, Redis
from tests.support.reference import program
from tests.support.server import ADMIN_KEY, Server


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The generated model that finds red, green and blue rectangles."""
    from tests.support.models import tiny_model

    return tiny_model(tmp_path_factory.mktemp("model") / "tiny.onnx")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


def _installation(folder, model, **settings):
    from kenpin.cli.set_up import set_up
    from kenpin.settings import Settings
    from kenpin.store.backend import Backend

    backend = Backend.open(Settings(data_dir=folder, model=str(model), admin_key=ADMIN_KEY, **settings))
    with closing(backend.db):
        set_up(backend, "http://testserver")
    return folder


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory, tiny):
    return _installation(tmp_path_factory.mktemp("sqlite"), tiny), None


@pytest.fixture(scope="session")
def postgresql_template(tmp_path_factory, tiny, postgres):
    url = postgres.new_database()
    return _installation(tmp_path_factory.mktemp("postgresql"), tiny, database_url=url), url.rpartition("/")[2]


@pytest.fixture
def database():
    """What `service` runs on. Mark a test or a module with `on_both_databases` to add PostgreSQL."""
    return "sqlite"


@pytest.fixture
def service_settings():
    """Override or parametrize this to start `service` with other settings."""
    return {}


@pytest.fixture
def service(request, tmp_path, database, service_settings):
    """A fresh installation with the tiny model, in this process."""
    from tests.support.service import Service

    folder, template = request.getfixturevalue(f"{database}_template")
    url = template and request.getfixturevalue("postgres").new_database(template)
    data_dir = shutil.copytree(folder, tmp_path / "data")
    with Service.running(data_dir=data_dir, database_url=url, **service_settings) as running:
        yield running


on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


@pytest.fixture(scope="session")
def server(tmp_path_factory, tiny):
    """One embedded server with the tiny model, shared by all tests. Keep to a project of your own: see `project`."""
    folder = tmp_path_factory.mktemp("server")
    with Server(folder, tiny, inference_workers=1, webhook_networks="127.0.0.0/8") as running:
        yield running


@pytest.fixture
def project(server):
    """The name of a new project on `server`."""
    name = f"project-{len(server.api.get('/v1/projects').json()['items'])}"
    return server.api.post("/v1/projects", json={"name": name}).raise_for_status().json()["name"]


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=quiet)) as found,
    ):
        yield found


@pytest.fixture
def open_page(browser):
    """`open_page(server, key)` gives a signed-in page. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def open_signed_in(server, key=ADMIN_KEY, **options):
        context = browser.new_context(base_url=server.url, **{"locale": "en-GB"} | options)
        contexts.append(context)
        if key:
            assert context.request.post("/sign-in", data={"secret": key}, headers={"X-Kenpin-Page": "1"}).ok
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        return page

    yield open_signed_in
    for context in contexts:
        context.close()
    assert not faults
