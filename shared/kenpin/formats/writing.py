"""From annotations and their photos to a data set that other tools read."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal

import numpy as np

from kenpin.errors import KenpinError
from kenpin.formats import exports
from kenpin.formats.names import path_parts, without_suffix
from kenpin.formats.notices import Notices
from kenpin.formats.outputs import Put, is_single_file, open_output
from kenpin.formats.sizes import resized
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Bools
from kenpin.shapes.outlines import Cuboid, Polygon

Format = Literal["kenpin", "coco", "yolo"]
Split = Literal["train", "val", "test"]
_Image = tuple[str, str | None]

_SPLIT_FOLDER = re.compile(r"(train|val|test)(?:id|idation|\d{4})?", re.IGNORECASE)
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"|?*]|^[. ]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.IGNORECASE)
_LONGEST_STEM_BYTES = 180


def write(
    annotations: Annotations,
    out: Path | IO[bytes],
    format: Format,
    image_bytes: Callable[[Answer], bytes | None] | None = None,
    *,
    split: Callable[[Answer], Split] | None = None,
) -> tuple[str, ...]:
    """Writes a folder, a zip (*.zip or a stream), or the annotation file alone (*.json, *.jsonl).

    `image_bytes` is asked once for each image, and one photo is held at a time. `split` sorts a YOLO set's images;
    without it they keep the split that their path names, or go to "train". Returns what the format could not hold.
    """
    notices = Notices()
    if is_single_file(out):
        if format == "yolo":
            raise KenpinError("YOLO is written to a folder or a zip, not to one file.")
        image_bytes = None
    images = {_image(answer): answer for answer in reversed(annotations.answers)}
    if format == "yolo" and len(images) < len(annotations.answers):
        raise KenpinError("YOLO holds one answer for each image, and these images have several. Choose one annotator.")
    folders = {key: f"{(split or own_split)(each)}/" if format == "yolo" else "" for key, each in images.items()}
    stems = _unique_stems(dict.fromkeys(map(_image, annotations.answers)))
    with open_output(out) as put:
        stored = {}
        for key, stem in stems.items():
            if image_bytes and (photo := _photo(images[key], image_bytes, notices)):
                data, suffix, width, height = photo
                put(f"images/{folders[key]}{stem}{suffix}", [data])
                stored[key] = (f"{'images/' if format == 'kenpin' else ''}{stem}{suffix}", width, height)
        answers = tuple(_as_stored(answer, stored.get(_image(answer))) for answer in annotations.answers)
        found = resized(annotations, answers)
        if format == "yolo":
            names = [folders[key] + stems[key] for key in map(_image, annotations.answers)]
            _write_yolo(found, names, put, notices)
        else:
            _require_sizes(answer for answer in answers if answer.fractional)
            if format == "kenpin":
                put("annotations.jsonl", exports.kenpin_lines(found))
            else:
                put("annotations.json", exports.coco_file(_flattened(found, notices)))
    return notices.sentences()


def _image(answer: Answer) -> _Image:
    return answer.image, answer.image_id


def own_split(answer: Answer) -> str:
    """The split that an image's folders name, or else that of its annotation file, or else "train"."""
    named = filter(None, map(_SPLIT_FOLDER.fullmatch, reversed(path_parts(answer.image)[:-1])))
    return next((found[1].lower() for found in named), answer.split or "train")


def _unique_stems(images: Iterable[_Image]) -> dict[_Image, str]:
    """File names that every system accepts and tells apart. Namesakes are named with their folders."""
    paths = {key: path_parts(without_suffix(unicodedata.normalize("NFC", key[0]))) or ["image"] for key in images}
    namesakes = Counter(parts[-1].casefold() for parts in paths.values())
    stems, uses = {}, Counter[str]()
    for key, parts in paths.items():
        whole = "_".join(parts if namesakes[parts[-1].casefold()] > 1 else parts[-1:])
        stem = base = _UNSAFE.sub("_", whole.encode(errors="replace")[-_LONGEST_STEM_BYTES:].decode(errors="ignore"))
        while uses[stem.casefold()] or stem.casefold() in ("classes", "labels"):
            uses[base.casefold()] += 1
            stem = f"{base}-{uses[base.casefold()]}"
        uses[stem.casefold()] += 1
        stems[key] = stem
    return stems


def _photo(
    answer: Answer, image_bytes: Callable[[Answer], bytes | None], notices: Notices
) -> tuple[bytes, str, int, int] | None:
    """The bytes, extension and size of a copy that every tool reads upright, whether or not it heeds EXIF."""
    from PIL import ExifTags, JpegImagePlugin, PngImagePlugin

    from kenpin.vision.images import probe, to_jpeg

    data = image_bytes(answer)
    if data is None:
        notices.add("These photos were not found, so only their annotations were written", answer.image)
        return None
    try:
        info = probe(data)
        opener = {"image/jpeg": JpegImagePlugin.JpegImageFile, "image/png": PngImagePlugin.PngImageFile}.get(
            info.media_type
        )
        image = opener(io.BytesIO(data)) if opener else None
        as_it_is = image and image.mode in ("RGB", "L") and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        data = data if as_it_is else to_jpeg(data)
    except (KenpinError, OSError, SyntaxError):
        notices.add("These photos cannot be read, so only their annotations were written", answer.image)
        return None
    if answer.width and answer.height and (answer.width, answer.height) != (info.width, info.height):
        notices.add("These photos, upright, are not the size that their annotations state", answer.image)
    suffix = ".png" if as_it_is and info.media_type == "image/png" else ".jpg"
    own = answer.image[len(without_suffix(answer.image)) :]
    return data, own if own.lower().replace("jpeg", "jpg") == suffix else suffix, info.width, info.height


def _as_stored(answer: Answer, stored: tuple[str, int, int] | None) -> Answer:
    if stored is None:
        return answer
    name, width, height = stored
    return replace(answer, image=name, width=answer.width or width, height=answer.height or height, fractional=False)


def _require_sizes(unsized: Iterable[Answer]) -> None:
    for answer in unsized:
        raise KenpinError(f"This format needs the size of {answer.image}. Say where the photos are (--images).")


def _report(problem: str, rows: Bools, found: Annotations, notices: Notices) -> None:
    def place(row: int) -> str:
        return f"{found.answers[found.answer[row]].image} ({found.label_names[found.label[row]]})"

    notices.add_rows(problem, rows, place)


def _flattened(found: Annotations, notices: Notices) -> Annotations:
    cuboid = np.array([isinstance(shape, Cuboid) for shape in found.shapes], bool)
    boxed = ~np.isnan(found.boxes[:, 0])
    _report("This format has no cuboids, so their boxes in the image were written", cuboid & boxed, found, notices)
    _report("This format has no cuboids, and these have no box in the image", ~boxed, found, notices)
    return found.select(boxed)


def _write_yolo(found: Annotations, names: list[str], put: Put, notices: Notices) -> None:
    found = _flattened(found, notices)
    _report("YOLO has no crowd regions, so they were left out", found.crowd, found, notices)
    found = found.select(~found.crowd)
    _report('YOLO has no "difficult" flag, so these became ordinary objects', found.difficult, found, notices)
    _report("YOLO labels have no confidence, so it was left out", ~np.isnan(found.scores), found, notices)
    polygons = all(isinstance(shape, Polygon) and len(shape.parts) == 1 for shape in found.shapes)
    outlined = np.array([not polygons and not isinstance(shape, Cuboid | None) for shape in found.shapes], bool)
    _report("Not every object is one polygon, so outlines were written as boxes", outlined, found, notices)
    drawn = (found.answers[index] for index in np.unique(found.answer))
    _require_sizes(answer for answer in drawn if not (answer.fractional or (answer.width and answer.height)))
    for answer, name, rows in zip(found.answers, names, found.rows_by_answer(), strict=True):
        put(f"labels/{name}.txt", exports.yolo_lines(found, answer, rows, polygons=polygons))
    splits = {name.partition("/")[0] for name in names}
    if not {"train", "val"} <= splits:
        notices.add("The set has no separate validation images", "data.yaml names the same ones for train and val")
    put("data.yaml", exports.yolo_settings(found.label_names, splits))
