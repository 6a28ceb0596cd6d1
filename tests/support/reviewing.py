"""A reviewer at the API of the in-process service."""

DOUBTFUL = ("red", 0.4)
SURE = ("red", 0.9)


def set_policy(service, project="default", **rules):
    return service.api.patch(f"/v1/projects/{project}/policy", json=rules).raise_for_status().json()


def job_now(service, job):
    return service.api.get(f"/v1/jobs/{job['id']}").json()


class Reviewer:
    def __init__(self, service, name, project=None, role="reviewer"):
        self.api, self.name = service.api, name
        self.headers = service.key(role, project, name, is_person=True)

    def claim(self, **query):
        response = self.api.post("/v1/reviews/claim", params=query, headers=self.headers).raise_for_status()
        return response.json() if response.status_code == 200 else None

    def call(self, action, task, **body):
        sent = {"lease": task["lease"], **body}
        return self.api.post(f"/v1/reviews/{task['id']}/{action}", json=sent, headers=self.headers)

    def submit(self, task, objects=None, **body):
        """Without `objects`, the proposals are accepted."""
        return self.call("submit", task, objects=task["proposals"] if objects is None else objects, **body)

    def answer(self, objects=None, **body):
        """Claim the next review and answer it."""
        task = self.claim()
        response = self.submit(task, objects, **body)
        assert response.status_code == 200, response.text
        return task
