"""Agreement: what `kenpin agreement` does, on reviewers' blind answers or on stored data sets."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from kenpin import formats
from kenpin.errors import KenpinError
from kenpin.reports.agreement import ROWS, agreement_report
from kenpin.reports.agreement_text import HEADLINES, weakest
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.agreement import find_consensus, join_sources, measure_agreement
from kenpin.stats.names import some
from kenpin.store import dataset_contents, datasets, intake, labellings, projects, review_sets
from kenpin.store.agreements import Plan
from kenpin.store.jobs import JobFilter
from kenpin.store.tables.jobs import jobs
from kenpin.tasks.runs import Work

Photos = Callable[[Answer], Path | None]

_SUMMARY = ("verdict", "detection", "classification", "localisation", "overall", "mean_iou", "coverage", "notices")


def run(work: Work) -> dict[str, Any]:
    plan = Plan.model_validate(work.run.parameters)
    work.progress("Reading the labels")
    with ExitStack() as stack:
        answers, photos = _uploaded(work, plan, stack) if plan.dataset_ids else _blind(work, plan)
        if len({answer.annotator for answer in answers.answers}) < 2:
            raise KenpinError(
                "There is only one annotator. Choose a set that names several, or a set for each."
                if plan.dataset_ids
                else "Fewer than two reviewers have answered blind."
            )
        work.progress("Measuring agreement")
        result = measure_agreement(answers, iou=plan.iou, shapes=plan.shapes, max_images=plan.max_images)
        work.progress("Writing the report")
        title = f"Agreement: {some(plan.names) or 'second opinions'}"
        work.save("report.html", agreement_report(answers, photos, result=result, title=title).encode())
        document = msgspec.to_builtins(result)
        consensus_id = _save_consensus(work, plan, answers, photos, document) if plan.consensus else None
    work.save("report.json", msgspec.json.encode(document))
    return {name: document[name] for name in _SUMMARY} | {
        "headline": HEADLINES[result.verdict.kind],
        "annotators": weakest(result.annotators, ROWS),
        "consensus_id": consensus_id,
    }


def _blind(work: Work, plan: Plan) -> tuple[Annotations, Photos]:
    with work.backend.db.read() as connection:
        project = projects.get(connection, work.run.project)
        if plan.labelling_id:
            conditions = [jobs.c.batch_id == labellings.get(connection, plan.labelling_id).batch_id]
        else:
            period = JobFilter(since=project.whole_since(plan.since), until=plan.until)
            conditions = [~jobs.c.labelling, *period.conditions()]
        answers = review_sets.blind_answers(connection, project, *conditions)

    def photo(answer: Answer) -> Path | None:
        path = work.backend.files.path(intake.image_key(answer.image.partition("/")[0]))
        return path if path.is_file() else None

    return answers, photo


def _uploaded(work: Work, plan: Plan, stack: ExitStack) -> tuple[Annotations, Photos]:
    with work.backend.db.read() as connection:
        chosen = [datasets.usable(connection, work.run.project, each) for each in plan.dataset_ids or ()]
    sets = [stack.enter_context(dataset_contents.opened(work.backend, each)) for each in chosen]
    names = [each.name for each in chosen]
    names = [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]
    answers = join_sources(dict(zip(names, formats.share_sizes(*(each.annotations for each in sets)), strict=True)))
    return answers, lambda answer: next(filter(None, (each.photo(answer) for each in sets)), None)


def _save_consensus(work: Work, plan: Plan, answers: Annotations, photos: Photos, document: dict[str, Any]) -> str:
    """Unresolved objects go in as `difficult`: left out, they would count against a model that finds them."""
    agreed = find_consensus(answers, iou=plan.iou, shapes=plan.shapes, mark_unresolved=True)
    if not agreed.annotations.answers:
        raise KenpinError("No image has the two answers that a consensus takes.")
    counts = {
        "Unresolved objects, which an evaluation counts neither way": len(agreed.unresolved),
        "Images left out for too few answers": len(agreed.left_out),
    }
    document["consensus"] = {"images_left_out": agreed.left_out, "unresolved": agreed.unresolved}
    annotators = sorted({answer.annotator for answer in answers.answers if answer.annotator})
    return dataset_contents.create(
        work.backend,
        work.run.id,
        work.run.project,
        f"Consensus of {some(plan.names, 3)}",
        agreed.annotations,
        lambda answer: path.read_bytes() if (path := photos(answer)) else None,
        labelled_by=f"the majority of {some(annotators, 20)}",
        author_id=work.run.author_id,
        notices=[f"{what}: {count:,}." for what, count in counts.items() if count],
        track=work.track,
    ).id
