from tests.support.fixtures import on_both_databases

AS_BROWSER = {"Authorization": "", "X-Kenpin-Page": "1"}


def sign_in(service, invitation):
    return service.api.post("/sign-in", json={"secret": invitation["link"].partition("#")[2]}, headers=AS_BROWSER)


@on_both_databases
def test_a_person_is_invited_limited_and_removed(service):
    service.api.post("/v1/projects", json={"name": "dock"})
    lost = service.api.post("/v1/people", json={"name": "reviewer-1"}).json()
    url = f"/v1/people/{lost['id']}"
    invitation = service.api.post(f"{url}/link").json()
    assert [sign_in(service, each).status_code for each in (lost, invitation, invitation)] == [401, 200, 401]

    def claim():
        return service.api.post("/v1/reviews/claim?project=default", headers=AS_BROWSER).status_code

    assert claim() == 204
    changed = service.api.patch(url, json={"projects": ["dock"]}).json()
    assert (changed["role"], changed["projects"], claim()) == ("reviewer", ["dock"], 403)
    assert service.api.patch(url, json={"projects": None}).json()["projects"] is None
    assert service.api.delete(url).status_code == 204
    assert claim() == 401
    assert [each["name"] for each in service.api.get("/v1/people").json()["items"]] == ["admin"]


def test_nobody_can_lock_themselves_out_or_widen_their_own_access(service):
    assert service.api.patch("/v1/people/admin", json={"role": "reviewer"}).status_code == 409
    assert service.api.delete("/v1/people/admin").status_code == 409
    assert service.api.post("/v1/people", json={"name": "admin"}).status_code == 409
    assert service.api.post("/v1/people", json={"name": "a", "projects": ["nowhere"]}).status_code == 404
    for headers in (service.key("reviewer"), service.key("admin", "default")):
        assert service.api.post("/v1/people/admin/link", headers=headers).status_code == 403
    service.key("client", name="system")
    assert service.api.post("/v1/people/system/link").status_code == 404
