"""A training: what `kenpin train` does, on a project's data. The version that it makes has the run's id."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kenpin.errors import KenpinError
from kenpin.reports.model_run import locate_photos
from kenpin.reports.training import Trained
from kenpin.shapes.annotations import Answer
from kenpin.store import datasets, intake, models, projects, registry, review_sets, trainings
from kenpin.store.backend import Backend
from kenpin.store.dataset_contents import opened
from kenpin.store.tables.jobs import jobs
from kenpin.store.trainings import Plan
from kenpin.tasks.runs import Work
from kenpin.training import pipeline
from kenpin.training.examples import Source
from kenpin.training.fitting import KilledError
from kenpin.training.handler import workspaces
from kenpin.training.preparation import Material
from kenpin.training.workspace import Workspace
from kenpin.vision import near_duplicates
from kenpin.vision.catalogue import fetch
from kenpin.vision.download import DownloadError
from kenpin.vision.inspection import inspect_model


def run(work: Work) -> dict[str, Any]:
    backend, plan = work.backend, Plan.model_validate(work.run.parameters)
    place = Workspace(workspaces(backend.settings) / work.run.id)
    material, base = _material(backend, work.run.project, plan), partial(_base, backend, plan)
    findings = pipeline.prepare(place, material, base, plan, work.progress, dry_run=plan.dry_run)
    with backend.db.write() as connection:
        trainings.show_findings(connection, work.run.id, findings)
    if plan.dry_run:
        return {"model_id": None}
    try:
        trained = pipeline.train(place, findings, plan.name, work.progress)
    except KilledError as error:
        raise MemoryError from error  # So it is tried again, from its last epoch.
    work.progress("Writing the report")
    work.save("report.html", trained.html().encode())
    work.save("report.json", trained.model_dump_json().encode())
    _register(work, plan, place, trained)
    return {"model_id": work.run.id} | trained.model_dump(include={"validation", "labels", "export_check"})


def _base(backend: Backend, plan: Plan) -> tuple[Path, str]:
    if local := trainings.local_weights(backend.settings).get(plan.base):
        return local, plan.base_name
    if plan.parent_id:
        return backend.files.path(registry.weights_key(plan.parent_id)), plan.base_name
    try:
        return fetch(plan.base), plan.base_name
    except DownloadError as error:
        raise DownloadError(f"{error} Or put a .pt file into `weights` in the server's data folder.") from error


@contextmanager
def _material(backend: Backend, project_name: str, plan: Plan) -> Iterator[Material]:
    def photo_of_job(answer: Answer) -> Path:
        return backend.files.path(intake.image_key(answer.image_id or ""))

    with backend.db.read() as connection:
        project = projects.get(connection, project_name)
        chosen = [datasets.usable(connection, project.name, each) for each in plan.dataset_ids]
        test_sets = datasets.frozen(connection, project.name)
        # Photos that were sent only to be labelled are meant for a test set.
        reviewed = review_sets.reviewed_images(connection, project, ~jobs.c.labelling) if plan.reviewed else None
    with ExitStack() as stack:
        sources = (
            [Source("Reviewed photos", reviewed, photo_of_job)] if reviewed is not None and reviewed.answers else []
        )
        if not (sources or chosen):
            raise KenpinError("Nobody has reviewed a photo of this project yet. Review some, or choose a data set.")
        for dataset in chosen:
            found = stack.enter_context(opened(backend, dataset))
            sources.append(Source(dataset.name, found.annotations, found.photo))
        test_photos = []
        for dataset in test_sets:
            found = stack.enter_context(opened(backend, dataset))
            located = locate_photos(found.annotations, found.photo, None, "Restore the test set's file.")
            test_photos += [(f"{answer.image} in {dataset.name}", path) for answer, path in located.items()]
        yield Material(sources, test_photos, project.model.labels)


def _register(work: Work, plan: Plan, place: Workspace, trained: Trained) -> None:
    files, model_id = work.backend.files, work.run.id
    with work.backend.db.read() as connection:
        if registry.exists(connection, model_id):  # It may be in service by now, so its files must not be touched.
            return
    build = replace(inspect_model(place.model), name=plan.name)
    seen = [*near_duplicates.from_bytes(place.thumbnails.read_bytes())]
    if plan.parent_id:
        seen += [*near_duplicates.from_bytes(files.get(registry.thumbnails_key(plan.parent_id)))]
    distinct = near_duplicates.stack({each.tobytes(): each for each in seen}.values())
    files.put(registry.thumbnails_key(model_id), near_duplicates.to_bytes(distinct))
    files.put(registry.weights_key(model_id), place.weights.read_bytes())
    files.put(models.file_key(model_id), place.model.read_bytes())
    origin = registry.Origin(trained.licence, plan.parent_id, registry.Training.of(trained, plan.dataset_ids))
    with work.backend.db.write() as connection:
        registry.add(connection, model_id, work.run, build, origin)
