"""Reading an uploaded data set."""

from kenpin.store import dataset_contents, datasets
from kenpin.tasks.runs import Work


def run(work: Work) -> dict[str, int]:
    assert work.run.subject
    work.progress("Reading the labels")
    truth, scored_on = None, work.run.parameters["detections_on"]
    with work.backend.db.read() as connection:
        dataset = datasets.get(connection, work.run.subject)
        labelled = datasets.get(connection, scored_on) if scored_on else None
    if labelled:
        with dataset_contents.opened(work.backend, labelled) as found:
            truth = found.annotations
    contents = dataset.contents or dataset_contents.read_upload(work.backend, dataset, truth, work.track)
    return contents.model_dump(include={"images", "photos", "objects"})
