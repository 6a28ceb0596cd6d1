import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from kenpin.vision import near_duplicates
from kenpin.vision.near_duplicates import SIDE, TOLERANCE, groups, originals, stack, thumbnail
from tests.support.parts import jpeg, sample_backgrounds


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def turned_by_exif(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)


COPIES = {
    "encoded again": lambda image: jpeg(image, 30),
    "as WebP": lambda image: saved(image, "WEBP", quality=50),
    "a third of the size": lambda image: jpeg(ImageOps.scale(image, 1 / 3), 60),
    "three times the size": lambda image: jpeg(ImageOps.scale(image, 3)),
    "stretched to a square": lambda image: jpeg(image.resize((416, 416))),
    "a little brighter": lambda image: jpeg(ImageEnhance.Brightness(image).enhance(1.05)),
    "mirrored": lambda image: jpeg(ImageOps.mirror(image)),
    "turned": lambda image: jpeg(image.transpose(Image.Transpose.ROTATE_270)),
    "turned by EXIF": turned_by_exif,
}


@pytest.fixture(scope="module")
def photos():
    return sample_backgrounds()


@pytest.fixture(scope="module")
def known(photos):
    return stack(thumbnail(jpeg(photo)) for photo in photos)


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_is_traced_to_its_original(photos, known, copy):
    assert originals(stack(thumbnail(copy(photo)) for photo in photos), known).tolist() == [0, 1, 2, 3]


def test_photos_of_a_fixed_camera_differ_by_one_small_object(photos):
    def with_object(x):
        photo = photos[2].copy()
        ImageDraw.Draw(photo).circle((x, 200), 10, fill=(40, 90, 200))
        return thumbnail(jpeg(photo))

    assert groups(stack(map(with_object, (100, 300, 500, 300)))).tolist() == [0, 1, 2, 1]


def test_nothing_is_found_among_nothing(known):
    assert originals(known, stack([])).tolist() == [-1] * 4
    assert originals(stack([]), known).tolist() == groups(stack([])).tolist() == []


def test_thumbnails_survive_storage(known):
    assert np.array_equal(near_duplicates.from_bytes(near_duplicates.to_bytes(known)), known)


@given(st.lists(st.integers(0, 60), max_size=12), st.integers(0, SIDE * SIDE * 3 - 1))
def test_groups_are_the_chains_of_photos_within_the_tolerance(levels, cell):
    pattern = np.random.default_rng(0).integers(0, 190, SIDE * SIDE * 3, np.uint8)
    found = groups(stack(pattern + level * (np.arange(len(pattern)) == cell) for level in levels))
    ordered = sorted(levels)
    chain = dict(zip(ordered, np.cumsum(np.diff(ordered, prepend=0) > TOLERANCE), strict=True))
    chains = [chain[level] for level in levels]
    assert found.tolist() == [chains.index(each) for each in chains]
