from tests.support.fixtures import on_both_databases
from tests.support.reviewing import set_policy

URL = "/v1/projects/default/policy"


@on_both_databases
def test_a_change_makes_a_version_and_touches_only_the_fields_given(service):
    first = service.api.get(URL).json()
    defaults = {"confidence": 0.25, "review_below": 0.5, "audit_rate": 0.02, "deadline_hours": 72, "version": 1}
    assert first.items() >= (defaults | {"from_model": ["confidence", "review_below"]}).items()
    assert set_policy(service, review_below=0.7) == first | {
        "review_below": 0.7,
        "version": 2,
        "from_model": ["confidence"],
    }
    assert set_policy(service, review_below=0.7)["version"] == 2
    assert service.job(("red", 0.6))["result"].items() >= {"final": False, "policy_version": 2}.items()
    assert set_policy(service, review_below=None) == first | {"version": 3}
    assert service.api.patch(URL, json={"audit_rate": 1, "version": 2}).status_code == 409

    page = service.api.get(f"{URL}/history", params={"limit": 2}).json()
    assert [(each["author"], each["changes"]) for each in page["items"]] == [
        ("admin", {"review_below": None}),
        ("admin", {"review_below": 0.7}),
    ]
    rest = service.api.get(f"{URL}/history", params={"cursor": page["next_cursor"]}).json()
    assert [(each["version"], each["changes"]) for each in rest["items"]] == [(1, {})]


def test_a_policy_sent_back_as_it_was_read_still_follows_the_model(service):
    read = service.api.get(URL).json()
    assert set_policy(service, **read) == read
    assert set_policy(service, **read | {"confidence": 0.3})["from_model"] == ["review_below"]


def test_labels_can_be_limited_added_and_given_thresholds_in_any_letter_case(service):
    rules = {"Red": {"confidence": 0.6}, "blue": {"review_below": 0.95}}
    policy = set_policy(service, labels=["RED", "blue "], per_label=rules, extra_labels=[" 傷 ", "傷"])
    assert (policy["labels"], policy["extra_labels"]) == (["red", "blue"], ["傷"])
    result = service.job(("red", 0.55), ("red", 0.7), ("green", 0.9), ("blue", 0.9))["result"]
    assert (result["counts"], result["review_reasons"]) == ({"blue": 1, "red": 1}, ["low_confidence"])


def test_rules_that_cannot_be_meant_are_refused_with_the_cause(service):
    for rules, cause in [
        ({"labels": ["rde"]}, "no label 'rde' (it has red, green, blue)"),
        ({"per_label": {"rde": {"confidence": 0.5}}}, "no label 'rde'"),
        ({"labels": []}, "at least one label"),
        ({"audit_rate": 2}, "audit_rate"),
        ({"audit_rate": None}, "audit_rate"),
        ({"audit_rte": 0.1}, "audit_rte"),
    ]:
        response = service.api.patch(URL, json=rules)
        assert response.status_code == 422
        assert cause in response.json()["detail"]
    client = service.key("client")
    assert service.api.patch(URL, json={"audit_rate": 0}, headers=client).status_code == 403
    assert service.api.get(URL, headers=client).json()["version"] == 1


@on_both_databases
def test_the_preview_tells_what_a_change_would_send_to_review(service):
    assert service.api.post(f"{URL}/preview", json={}).json()["current"]["share"] is None
    scenes = [[("red", 0.9)], [("red", 0.6)], [("red", 0.4)], [("red", 0.2)], []]
    for pairs in scenes:
        service.job(*pairs)
    change = {"confidence": 0.1, "review_below": 0.7, "review_empty": True}
    preview = service.api.post(f"{URL}/preview", json=change).json()
    assert (preview["jobs"], preview["current"]["share"], preview["proposed"]["share"]) == (5, 0.2, 0.8)
    assert preview["proposed"]["reasons"].items() >= {"low_confidence": 3, "empty": 1}.items()
    assert set_policy(service, **change)["version"] == 2
    assert sum(service.job(*pairs)["status"] == "in_review" for pairs in scenes) == preview["proposed"]["reviewed"]
