"""Synthetic scenes: drawn gears and hex nuts, which COCO lacks, pasted on crops of real photos."""

import io
import json
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from tests.support.data_sets import zipped
from tests.support.reference import reference

LABELS = ("gear", "nut")
_DRAWN = 256


def sample_backgrounds():
    from skimage import data

    return [Image.fromarray(photo) for photo in (data.astronaut(), data.chelsea(), data.coffee(), data.rocket())]


def part(label, side, random):
    """Both kinds come in the same colours and sizes, so only the outline tells them apart."""
    radii = np.tile([1, 1, 0.74, 0.74], random.integers(8, 13)) if label == "gear" else np.ones(6)
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False) + random.uniform(0, 2 * np.pi)
    outline = _DRAWN / 2 * (1 + 0.98 * radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))
    mask = Image.new("L", (_DRAWN, _DRAWN))
    pen = ImageDraw.Draw(mask)
    pen.polygon(outline.ravel().tolist(), fill=255)
    pen.circle((_DRAWN / 2, _DRAWN / 2), _DRAWN * random.uniform(0.13, 0.24), fill=0)
    tint = random.uniform(90, 220) + random.uniform(-35, 35, 3)
    light = np.linspace(0.65, 1.2, _DRAWN)[:, None, None] + random.normal(0, 0.05, (_DRAWN, _DRAWN, 1))
    metal = Image.fromarray((tint * light).clip(0, 255).astype(np.uint8))
    ImageDraw.Draw(metal).polygon(outline.ravel().tolist(), outline=(40, 40, 40), width=6)
    metal.putalpha(mask)
    metal = metal.resize((side, round(side * random.uniform(0.75, 1)))).rotate(random.uniform(0, 360), expand=True)
    return metal.crop(metal.getchannel("A").getbbox())


def scene(background, random, size=(640, 480)):
    """A JPEG with one to five parts, and their objects."""
    photo = ImageOps.fit(background.convert("RGB"), size, bleed=random.uniform(0, 0.2), centering=random.random(2))
    objects = []
    for _ in range(random.integers(1, 6)):
        label = LABELS[random.integers(len(LABELS))]
        drawn = part(label, round(size[0] * random.uniform(0.08, 0.24)), random)
        x, y = (int(random.integers(size[axis] - drawn.size[axis])) for axis in (0, 1))
        box = [x, y, x + drawn.width, y + drawn.height]
        if not any(_touch(box, other["box"]) for other in objects):
            photo.paste(drawn, (x, y), drawn)
            objects.append({"label": label, "box": box})
    return jpeg(photo), objects


def scenes(count, backgrounds, seed, size=(640, 480)):
    """By file name, each scene's photo and objects."""
    random = np.random.default_rng(seed)
    return {f"{seed}-{n}.jpg": scene(backgrounds[n % len(backgrounds)], random, size) for n in range(count)}


def copy_of(photo, objects, scale=0.5, quality=60):
    """A scene as it comes back from a chat program: smaller, and encoded again."""
    copy = ImageOps.scale(Image.open(io.BytesIO(photo)), scale)
    return jpeg(copy, quality), [each | {"box": [side * scale for side in each["box"]]} for each in objects]


def data_set(labelled):
    """A zip of scenes, in Kenpin's own format."""
    records = [{"image": name, "objects": objects} for name, (_, objects) in labelled.items()]
    return zipped({"labels.json": json.dumps(records), **{name: photo for name, (photo, _) in labelled.items()}})


def jpeg(image, quality=90):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def _touch(one, other):
    return all(one[axis] < other[axis + 2] and other[axis] < one[axis + 2] for axis in (0, 1))


def base_weights():
    """Skips the test without them, or without the train extra, which must not be imported here."""
    if find_spec("ultralytics") is None:
        pytest.skip("needs ultralytics: make install-all")
    return reference("models/yolo11n.pt")
