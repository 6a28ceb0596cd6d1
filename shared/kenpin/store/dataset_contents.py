"""What is in a data set: its annotations and photos. This is for runs, since it takes time and memory."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import insert, select, update

from kenpin import formats
from kenpin.errors import ConflictError, KenpinError
from kenpin.formats.notices import Notices
from kenpin.reports.model_run import photos_fingerprint
from kenpin.settings import Settings
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.evaluation.align import Selection, align
from kenpin.stats.evaluation.study import fingerprint
from kenpin.store import datasets
from kenpin.store.backend import Backend
from kenpin.store.datasets import Contents, Dataset
from kenpin.store.ids import now
from kenpin.store.tables.datasets import datasets as rows
from kenpin.vision.images import decode

Track = Callable[[str, Collection[Answer]], Iterable[Answer]]  # as `Work.track`


@dataclass(frozen=True, eq=False)
class Opened:
    annotations: Annotations
    photo: Callable[[Answer], Path | None]  # unpacks it on first use; it lasts while the set is open


@contextmanager
def opened(backend: Backend, dataset: Dataset, *, truth: Annotations | None = None) -> Iterator[Opened]:
    """`truth` is as for `kenpin.formats.read`. A file that has changed since it was first read is refused."""
    stored = backend.files.path(dataset.file_key)
    if not stored.is_file():
        raise KenpinError(f"The file of data set '{dataset.name}' is missing from the data folder.")
    if dataset.contents and _sha256(stored) != dataset.contents.sha256:
        raise ConflictError(f"The file of data set '{dataset.name}' has changed in the data folder. Restore it.")
    with TemporaryDirectory() as folder:
        # Readers name the file in their messages, and some formats take meaning from its name.
        link = Path(folder, dataset.filename)
        link.symlink_to(stored)
        with _reading(link, truth) as found:
            yield found


def read_upload(backend: Backend, dataset: Dataset, truth: Annotations | None, track: Track) -> Contents:
    """Look through an uploaded file, and store what it holds."""
    with opened(backend, dataset, truth=truth) as found:
        contents, digests = _survey(found, backend.files.path(dataset.file_key), backend.settings, track)
    backend.files.put(datasets.digests_key(dataset.id), "\n".join(digests).encode())
    with backend.db.write() as connection:
        if connection.execute(
            update(rows).where(rows.c.id == dataset.id).values(contents=contents.model_dump())
        ).rowcount:
            return contents
    datasets.delete_files(backend.files, dataset.id)  # It was deleted meanwhile.
    return contents


def create(
    backend: Backend,
    dataset_id: str,
    project: str,
    name: str,
    annotations: Annotations,
    photo: Callable[[Answer], bytes | None],
    *,
    labelled_by: str,
    author_id: str | None,
    frozen: bool = False,
    notices: Sequence[str] = (),
    track: Track = lambda _, answers: answers,
) -> Dataset:
    """A new data set, unless there is one of this id: give the run's, and a second attempt makes no second set."""
    with backend.db.read() as connection:
        if connection.scalar(select(rows.c.id).where(rows.c.id == dataset_id)):
            return datasets.get(connection, dataset_id)
    originals, steps = [], iter(track("Copying the photos", annotations.answers))

    def original(answer: Answer) -> bytes | None:
        next(steps, None)
        if (data := photo(answer)) is not None:
            originals.append(hashlib.sha256(data).hexdigest())  # The copy is turned upright, so it may differ.
        return data

    with TemporaryDirectory() as folder:
        draft = Path(folder, datasets.plain_filename(f"{name.replace('/', '-')}.zip"))
        lost = formats.write(annotations, draft, "kenpin", original)
        with _reading(draft, None) as found:
            contents, digests = _survey(found, draft, backend.settings, track)
        contents.notices[:0] = [*notices, *lost]
        backend.files.put(datasets.digests_key(dataset_id), "\n".join({*originals, *digests}).encode())
        with draft.open("rb") as file, datasets.storing(backend.files, dataset_id, file) as size:
            row = {"id": dataset_id, "project": project, "name": name, "labelled_by": labelled_by, "size": size}
            row |= {"filename": draft.name, "is_detections": False, "author_id": author_id}
            with backend.db.write() as connection:
                connection.execute(insert(rows).values(**row, contents=contents.model_dump(), created_at=now()))
                return (datasets.freeze if frozen else datasets.get)(connection, dataset_id)


@contextmanager
def _reading(path: Path, truth: Annotations | None) -> Iterator[Opened]:
    try:
        annotations = formats.read(path, truth=truth, confined=True)
    except KenpinError as error:
        raise KenpinError(str(error).replace(f"{path.parent}/", "")) from error
    with formats.open_images(path, confined=True) as photo:
        yield Opened(annotations, photo)


def _survey(found: Opened, file: Path, settings: Settings, track: Track) -> tuple[Contents, list[str]]:
    labelled = found.annotations
    images = {(each.image, each.image_id): each for each in labelled.answers}
    if not images:
        raise KenpinError("The file has no images.")
    digests, usable, faults, absent = [], 0, Notices(), Notices()
    first_names: dict[str, str] = {}
    for answer in track("Checking the photos", images.values()):
        if (path := found.photo(answer)) is None:
            absent.add("These images came without a photo", answer.image)
            continue
        digests.append(digest := _sha256(path))
        if first_names.setdefault(digest, answer.image) != answer.image:
            faults.add("These photos are copies of others, and count twice", answer.image)
        if fault := _fault_of(path, answer, settings):
            faults.add(*fault)
        else:
            usable += 1
    counts = np.bincount(labelled.label, minlength=len(labelled.label_names)).tolist()
    one_each = len(images) == len(labelled.answers)
    contents = Contents(
        images=len(images),
        photos=usable,
        objects=len(labelled),
        labels={name: count for name, count in sorted(zip(labelled.label_names, counts, strict=True)) if count},
        annotators=sorted({each.annotator for each in labelled.answers if each.annotator}),
        answers=len(labelled.answers),
        sha256=_sha256(file),
        labels_sha256=_labels_fingerprint(labelled) if one_each else None,
        photos_sha256=photos_fingerprint(digests) if digests else None,
        notices=[*labelled.notices, *faults.sentences(), *(absent.sentences() if digests else ())],
    )
    return contents, digests


def _labels_fingerprint(labelled: Annotations) -> str:
    unnamed = replace(labelled, answers=tuple(replace(each, annotator=None) for each in labelled.answers))
    return fingerprint(align(unnamed, [], Selection()).truth)


def _fault_of(path: Path, answer: Answer, settings: Settings) -> tuple[str, str] | None:
    if path.stat().st_size > settings.max_image_bytes:
        return f"These photos are over the limit of {settings.max_image_bytes / 1e6:g} MB", answer.image
    try:
        picture = decode(path.read_bytes(), 64, settings.max_image_pixels)
    except KenpinError as error:
        return "These photos cannot be read", f"{answer.image} ({error})"
    stated = answer.width or picture.width, answer.height or picture.height
    if max(abs(stated[0] - picture.width), abs(stated[1] - picture.height)) > 1:
        sizes = f"{picture.width} x {picture.height}, not {stated[0]} x {stated[1]}"
        return "These photos, upright, are not the size that their labels state", f"{answer.image} ({sizes})"
    return None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
