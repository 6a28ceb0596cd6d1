"""Every route that the app has is called. The tables here say who may; whatever they do not name is for admins."""

import re

from kenpin.gateway.description import describe
from kenpin.gateway.reference import example_of
from tests.support.resources import PHOTO, WEBHOOK_URL, Resources, routes_of

PUBLIC = ["GET /(healthz|readyz|sign-in)", "POST /sign-(in|out)"]
OF_ONESELF = ["GET /(v1/me|account)", "PUT /v1/me/password"]
OPEN_TO = {
    "client": [
        r"(?!DELETE)\w+ /v1/(jobs|batches|events)(/.*)?",
        r"GET /v1/projects(/{name}(/policy|/quality|/certificates|/counts|/counts\.csv)?)?",
        r"GET /(|jobs|jobs/{job_id}|counts|metrics|docs|openapi\.json)",
        *OF_ONESELF,
    ],
    "reviewer": [r"\w+ /v1/reviews/(claim|held|{review_id}/\w+)", "GET /(|review)", *OF_ONESELF],
    "admin": [".*"],
}
# These answer a key of any project, with nothing of another.
OF_NO_PROJECT = [r"GET /(docs|openapi\.json|v1/projects|v1/reviews/held)", *OF_ONESELF]
# These only draw what their address says, and read nothing that is stored.
OF_THE_ADDRESS_ALONE = [r"GET /quality/chart\.svg"]
# Their owner gets 404 too, since no model is trained here.
WITHOUT_A_FILE = ["GET /v1/projects/{name}/models/{model_id}/weights"]


def among(patterns, method, path):
    return any(re.fullmatch(pattern, f"{method} {path}") for pattern in patterns)


class Walker:
    """Makes a well-formed request for any route, from the examples of its description."""

    def __init__(self, service):
        self.api, self.resources, self.document = service.api, Resources(service), describe(service.app)
        self.fields = {"url": WEBHOOK_URL, "lease": self.resources.task["lease"], "objects": [], "project": "default"}

    def call(self, method, path, headers, name_project=True):
        schemas = self.document["components"]["schemas"]
        operation = self.document["paths"].get(path, {}).get(method.lower())
        query = {} if operation or not name_project else {"project": "default"}
        twin = self.document["paths"].get(f"/v1{path}", {}).get("get", {})  # A page needs what its call needs.
        for parameter in (operation or twin).get("parameters", []):
            if parameter["in"] == "query" and parameter["name"] == "project" and name_project:
                query["project"] = "default"
            elif parameter["in"] == "query" and parameter["required"]:
                query[parameter["name"]] = example_of(parameter["schema"], schemas)
        url = path.format(**self.resources.parameters(path))
        body = self._body((operation or {}).get("requestBody", {}).get("content", {}), schemas)
        return self.api.request(method, url, params=query, headers=headers, follow_redirects=False, **body)

    def _body(self, content, schemas):
        for media_type, described in content.items():
            schema = described["schema"].get("anyOf", [described["schema"]])[0]
            schema = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
            values, files = {}, {}
            for name, field in schema.get("properties", {}).items():
                if "binary" in str(field) or "contentMediaType" in str(field):
                    files[name] = ("a.png", PHOTO)
                elif name in self.fields:
                    values[name] = self.fields[name]
                elif name in schema.get("required", ()):
                    known = isinstance(getattr(self.resources, name, None), str) and name.endswith("_id")
                    values[name] = getattr(self.resources, name) if known else example_of(field, schemas, name)
            return {"json": values} if media_type == "application/json" else {"data": values, "files": files}
        return {}


def test_no_key_the_wrong_role_and_another_projects_key_are_refused_on_every_route(service):
    walker, faults = Walker(service), []
    service.api.post("/v1/projects", json={"name": "elsewhere"})
    insiders = {role: service.key(role) for role in OPEN_TO}
    outsiders = {role: service.key(role, "elsewhere") for role in OPEN_TO}
    secrets = walker.resources.ids()
    guarded = [route for route in routes_of(service.app) if not among(PUBLIC, *route)]
    assert len(guarded) > 80

    def expect(who, statuses, response):
        leaked = [each for each in secrets if each in response.text and each not in str(response.url)]
        if response.status_code not in statuses or leaked:
            faults.append(f"{method} {path}, {who}: {response.status_code} {leaked} {response.text[:150]}")

    for method, path in guarded:
        expect("an unknown key", [401], walker.call(method, path, {"Authorization": "Bearer unknown"}))
        keyless = walker.call(method, path, {"Authorization": ""})
        expect("no key", [401], keyless)
        for role, patterns in OPEN_TO.items():
            if not among(patterns, method, path):
                expect(f"a {role}", [403], walker.call(method, path, insiders[role]))
            elif among(OF_THE_ADDRESS_ALONE, method, path):
                continue
            elif not among(OF_NO_PROJECT, method, path):
                expect(f"another project's {role}", [403, 404], walker.call(method, path, outsiders[role]))
            if method == "GET" and "{" not in path and among(patterns, method, path):
                unnamed = walker.call(method, path, outsiders[role], name_project=False)
                expect(f"another project's {role} who names none", [200, 303, 403, 404], unnamed)

    # A refusal proves something only if the very same request is let in for the right caller.
    for method, path in (route for route in guarded if not among(OF_THE_ADDRESS_ALONE, *route)):
        response = walker.call(method, path, walker.resources.reviewer.headers)
        if among(WITHOUT_A_FILE, method, path):
            assert "no weights" in response.text
        elif response.status_code not in ((200, 303) if method == "GET" else (200, 201, 202, 204, 409, 422)):
            faults.append(f"{method} {path}, its owner: {response.status_code} {response.text[:150]}")
    assert not faults, "\n".join(faults)


def test_a_browser_that_is_not_signed_in_gets_no_page_and_no_image(service):
    job = service.job()
    del service.api.headers["Authorization"]
    for method, path in routes_of(service.app):
        if not among(PUBLIC, method, path):
            response = service.api.request(method, re.sub("{.*?}", job["id"], path), follow_redirects=False)
            assert response.status_code == 401 or response.headers["Location"].startswith("/sign-in?"), path
