import json

from typer.testing import CliRunner

from kenpin.cli import agreement as command
from tests.support.data_sets import SEEN, lines, objects, photos, upload, zipped
from tests.support.fixtures import on_both_databases
from tests.support.models import things
from tests.support.reviewing import SURE, Reviewer, set_policy
from tests.support.runs import do_runs

MANY = things(*[("red", 1), ("blue", 1)] * 12)


def answers(misses=0, **fields):
    """Six photos with four things each, in other places."""
    groups = [MANY[4 * n + misses : 4 * n + 4] for n in range(6)]
    return [{"image": f"{n}.png", "objects": objects(*found), **fields} for n, found in enumerate(groups)]


def measured(service, **body):
    run = service.api.post("/v1/projects/default/agreements", json=body or None).raise_for_status().json()
    do_runs(service)
    return service.api.get(f"/v1/agreements/{run['id']}").json()


def test_a_set_for_each_annotator_gives_the_commands_report(service, tmp_path):
    files = {"a.jsonl": lines(answers()), "b.jsonl": lines(answers(misses=1))}
    run = measured(service, dataset_ids=[upload(service.api, content, name) for name, content in files.items()])
    assert run["result"]["verdict"]["kind"] == "missed"
    assert [row["annotator"] for row in run["result"]["annotators"]] == ["a", "b"]

    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    printed = CliRunner().invoke(command.app, [*(str(tmp_path / name) for name in files), "--format", "json"]).stdout
    assert service.api.get(f"/v1/runs/{run['id']}/files/report.json").json() == json.loads(printed)
    assert "missed objects" in service.api.get(f"/v1/runs/{run['id']}/files/report.html").text


def test_the_consensus_of_a_set_that_names_annotators_can_become_the_test_set(service):
    everyone = [*answers(annotator="a"), *answers(annotator="b"), *answers(misses=1, annotator="c")]
    both = upload(service.api, zipped({"labels.jsonl": lines(everyone), **photos(6)}))
    consensus_id = measured(service, dataset_ids=[both], consensus=True)["result"]["consensus_id"]
    frozen = service.api.post(f"/v1/datasets/{consensus_id}/freeze").raise_for_status().json()
    assert (frozen["labelled_by"], frozen["contents"]["objects"]) == ("the majority of a, b, c", 24)


def test_one_annotator_or_no_second_opinion_fails_with_the_cause(service):
    assert (
        "only one annotator"
        in measured(service, dataset_ids=[upload(service.api, lines(answers()), "a.jsonl")])["error"]
    )
    assert "Fewer than two reviewers" in measured(service)["error"]


@on_both_databases
def test_second_opinions_of_the_review_queue_are_measured_within_a_period(service):
    reviewers = [Reviewer(service, name) for name in ("reviewer-1", "reviewer-2")]
    set_policy(service, second_opinion_rate=1, audit_rate=0)
    jobs = []
    for thing in SEEN:
        jobs.append(service.job(SURE))
        for reviewer in reviewers:
            reviewer.answer(objects(thing))
    result = measured(service)["result"]
    assert (result["coverage"]["measured"], result["detection"]["value"]) == (3, 1)
    assert measured(service, since=jobs[1]["created_at"])["result"]["coverage"]["measured"] == 2
