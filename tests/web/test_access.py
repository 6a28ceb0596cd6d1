import asyncio

import pytest
from sqlalchemy import select

from kenpin.store import accounts, sign_ins
from kenpin.store.tables import core
from tests.support.models import scene
from tests.support.server import ADMIN_KEY
from tests.support.service import bearer

PAGE = {"X-Kenpin-Page": "1"}
PASSWORD = "a long enough password"


@pytest.fixture
def visitor(service):
    """A browser that has no key."""
    del service.api.headers["Authorization"]
    return service.api


def sign_in(visitor, secret, name=""):
    return visitor.post("/sign-in", json={"name": name, "secret": secret}, headers=PAGE)


def invite(service, name="reviewer-1"):
    with service.db.write() as connection:
        person = accounts.create(connection, name, "reviewer", is_person=True)
        return sign_ins.link(connection, person, "http://testserver").partition("#")[2]


def answer_to_an_endless_upload(service, headers):
    """The status, and how many megabytes were read before it."""
    headers = {"Content-Type": "multipart/form-data; boundary=x", **headers}
    scope = {"type": "http", "method": "POST", "path": "/v1/jobs", "query_string": b""}
    scope["headers"] = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    head, read, sent = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n', [], []

    async def receive():
        read.append(1)
        return {"type": "http.request", "body": (head if len(read) == 1 else b"") + bytes(10**6), "more_body": True}

    async def send(message):
        sent.append(message)

    service.api.portal.call(asyncio.wait_for, service.app(scope, receive, send), 30)
    return sent[0]["status"], len(read)


def test_a_refusal_comes_before_the_body_is_read(service):
    assert answer_to_an_endless_upload(service, {}) == (401, 0)
    assert answer_to_an_endless_upload(service, bearer("wrong")) == (401, 0)
    assert answer_to_an_endless_upload(service, service.key("reviewer")) == (403, 0)
    assert answer_to_an_endless_upload(service, bearer(ADMIN_KEY) | {"Content-Length": "60000000"}) == (413, 0)


def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(service):
    assert answer_to_an_endless_upload(service, bearer(ADMIN_KEY)) == (413, 51)


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(service):
    made = service.api.post("/v1/keys", json={"name": "erp"}).json()
    with service.db.read() as connection:
        assert made["key"] not in repr(connection.execute(select(core.accounts)).all())
    assert service.send(scene(), bearer(made["key"])).status_code == 202
    assert service.api.post("/v1/keys", json={"name": "erp"}).status_code == 409
    assert service.api.delete(f"/v1/keys/{made['id']}").status_code == 204
    assert service.send(scene(), bearer(made["key"])).status_code == 401


def test_a_key_limited_to_a_project_sends_there_and_sees_nothing_else(service):
    service.api.post("/v1/projects", json={"name": "倉庫"})
    limited, foreign = service.key("client", "倉庫"), service.job()
    own = service.send(scene(), limited).json()
    assert own["project"] == "倉庫"
    assert service.send(scene(), limited, project="default").status_code == 403
    assert [job["id"] for job in service.api.get("/v1/jobs", headers=limited).json()["items"]] == [own["id"]]
    assert [each["name"] for each in service.api.get("/v1/projects", headers=limited).json()["items"]] == ["倉庫"]
    assert service.api.get(f"/v1/jobs/{foreign['id']}", headers=limited).status_code == 403


def test_an_administrator_of_one_project_cannot_make_keys(service):
    assert service.api.post("/v1/keys", json={"name": "x"}, headers=service.key("admin", "default")).status_code == 403


@pytest.mark.parametrize(("revoke", "people"), [(accounts.revoke, []), (accounts.revoke_key, ["admin"])])
def test_a_revoked_admin_key_does_not_come_back_with_a_restart(service, visitor, revoke, people):
    sign_in(visitor, ADMIN_KEY)
    with service.db.write() as connection:
        revoke(connection, "admin")
        accounts.set_admin_key(connection, ADMIN_KEY)
        assert ([each.name for each in accounts.people(connection)], accounts.keys(connection)) == (people, [])
    assert [caller.get("/v1/me").status_code for caller in (service.api, visitor)] == [401, 401]


def test_a_new_admin_key_ends_the_old_key_and_its_sign_ins(service, visitor):
    sign_in(visitor, ADMIN_KEY)
    with service.db.write() as connection:
        accounts.set_admin_key(connection, "a-new-admin-key")
    callers = ({}, bearer(ADMIN_KEY), bearer("a-new-admin-key"))
    assert [visitor.get("/v1/me", headers=caller).status_code for caller in callers] == [401, 401, 200]


def test_a_page_sends_a_stranger_to_sign_in(visitor):
    assert visitor.get("/keys", follow_redirects=False).headers["Location"] == "/sign-in?next=%2Fkeys"
    assert "default-src 'self'" in visitor.get("/sign-in").headers["Content-Security-Policy"]
    assert "サインイン" in visitor.get("/sign-in", headers={"Accept-Language": "ja-JP,en;q=0.5"}).text


def test_a_link_works_once_and_leads_to_a_password(service, visitor):
    token = invite(service)
    assert sign_in(visitor, token).json() == {"needs_password": True}
    assert visitor.put("/v1/me/password", json={"password": PASSWORD}, headers=PAGE).status_code == 204
    assert visitor.get("/v1/me").json()["name"] == "reviewer-1"

    cookies = dict(visitor.cookies)
    visitor.post("/sign-out", headers=PAGE)
    visitor.cookies.update(cookies)
    assert visitor.get("/v1/me").status_code == 401
    assert sign_in(visitor, token).status_code == 401
    assert sign_in(visitor, PASSWORD, "reviewer-1").json() == {"needs_password": False}


def test_another_site_cannot_act_with_the_cookie(visitor):
    assert "httponly" in sign_in(visitor, ADMIN_KEY).headers["Set-Cookie"].lower()
    assert visitor.post("/v1/jobs", files={"image": scene()}).status_code == 403
    assert visitor.post("/sign-in", json={"secret": ADMIN_KEY}).status_code == 403
    assert visitor.post("/v1/jobs", files={"image": scene()}, headers=PAGE).status_code == 202


def test_failed_sign_ins_are_limited_and_good_ones_are_not(visitor):
    assert {sign_in(visitor, ADMIN_KEY).status_code for _ in range(12)} == {200}
    assert [sign_in(visitor, "wrong").status_code for _ in range(11)] == [401] * 10 + [429]
    assert int(sign_in(visitor, ADMIN_KEY).headers["Retry-After"]) > 0
