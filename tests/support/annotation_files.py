"""Small annotation files and photos, written on the spot."""

import io
import json
import zipfile

from PIL import Image


def save(folder, files):
    """Writes each file: bytes as they are, text as UTF-8, anything else as JSON. Returns the first one's path."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_as_bytes(content))
    return folder / next(iter(files))


def save_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, _as_bytes(content))
    return path


def blank_photo(width=200, height=100, format="JPEG", mode="RGB"):
    file = io.BytesIO()
    Image.new(mode, (width, height)).save(file, format)
    return file.getvalue()


def objects(found, digits=4):
    """Each object as (label, box)."""
    return [
        (found.label_names[label], box)
        for label, box in zip(found.label, found.boxes.round(digits).tolist(), strict=True)
    ]


def _as_bytes(content):
    return (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
