import contextlib
import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from skimage import data

from kenpin.errors import KenpinError, LimitError
from kenpin.vision.images import IMAGE_SUFFIXES, ImageError, ImageInfo, decode, probe, to_jpeg
from tests.support.networks import photo
from tests.support.reference import reference

UPRIGHT = data.coffee()[:96, 200:328]
# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def file_of(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def turned(pixels, orientation, kind, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return file_of(STORED[orientation](pixels), kind, exif=exif, **options)


def gap(a, b):
    return abs(a.astype(float) - b).mean()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(("kind", "loss"), [("PNG", 0), ("TIFF", 0), ("JPEG", 3), ("WEBP", 4), ("AVIF", 4)])
def test_every_orientation_is_read_upright(orientation, kind, loss):
    content = turned(UPRIGHT, orientation, kind, **{"quality": 95} if loss else {})
    assert probe(content) == ImageInfo(128, 96, f"image/{kind.lower()}")
    assert gap(decode(content).pixels, UPRIGHT) <= loss


def test_heic_is_read():
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(UPRIGHT)).save(file, quality=95)
    assert probe(file.getvalue()) == ImageInfo(128, 96, "image/heic")
    assert gap(decode(file.getvalue()).pixels, UPRIGHT) < 4


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("exif", [b"Exif\0\0rubbish", b"Exif\0\0MM\0*\xff\xff\xff\xff"])
def test_damaged_exif_does_not_cost_the_photo(exif):
    assert gap(decode(file_of(UPRIGHT, "JPEG", exif=exif, quality=95)).pixels, UPRIGHT) < 3


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.uint16([[0, 32896, 65535]]), "PNG"),
        (np.uint16([[0, 32896, 65535]]), "TIFF"),
        (np.float32([[0, 0.5, 1]]), "TIFF"),
    ],
)
def test_deep_grey_keeps_its_shades(values, kind):
    assert decode(file_of(values, kind)).pixels.tolist() == [[[0] * 3, [128] * 3, [255] * 3]]


def test_what_is_transparent_is_white():
    palette = Image.new("P", (1, 1))
    palette.putpalette([200, 0, 0])
    files = [
        file_of(np.uint8([[[200, 0, 0, 0]]]), "PNG"),
        file_of(np.uint8([[[20, 0]]]), "PNG"),
        file_of(np.uint8([[[200, 0, 0]]]), "PNG", transparency=(200, 0, 0)),
        file_of(np.uint16([[300]]), "PNG", transparency=300),
        file_of(palette, "GIF", transparency=0),
    ]
    assert [decode(content).pixels.tolist() for content in files] == [[[[255, 255, 255]]]] * 5


@pytest.mark.parametrize("profile", [None, b"damaged"])
def test_cmyk_is_not_inverted(profile):
    content = file_of(Image.fromarray(UPRIGHT).convert("CMYK"), "JPEG", quality=95, icc_profile=profile)
    assert gap(decode(content).pixels, UPRIGHT) < 3


def test_an_animation_shows_its_first_frame():
    content = file_of(Image.new("RGB", (4, 4), "red"), "GIF", append_images=[Image.new("RGB", (4, 4), "blue")])
    assert decode(content).pixels[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(("kind", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("BMP", {})])
@pytest.mark.parametrize(("side", "shape"), [(300, (200, 300)), (301, None), (700, (800, 1200))])
def test_a_large_photo_is_reduced_but_never_below_the_side_asked_for(kind, options, side, shape):
    content = photo(size=(1200, 800), kind=kind, quality=90, **options)
    picture = decode(content, side)
    assert (picture.width, picture.height) == (1200, 800)
    assert side <= picture.pixels.shape[1] < 2 * side
    if shape:
        assert gap(picture.pixels, np.asarray(Image.open(io.BytesIO(content)).reduce(800 // shape[0]))) < 1.5


def test_a_thin_strip_is_read():
    assert decode(file_of(np.zeros((1, 5000, 3), np.uint8), "PNG"), 640).pixels.shape[0] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n", "a PDF"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not a photo"),
        (b"<svg/>", "Kenpin reads JPEG"),
        (b"\xff\xd8\xff", "damaged"),
    ],
)
def test_what_is_not_a_photo_is_refused_with_the_cause(content, cause):
    for read in (probe, decode, to_jpeg):
        with pytest.raises(ImageError, match=cause):
            read(content)


@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("WEBP", {})]
)
def test_a_truncated_photo_is_refused(kind, options):
    content = photo(kind=kind, **options)
    with pytest.raises(ImageError, match="incomplete"):
        decode(content[:-200], 32)


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png_declaring(width, height, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + extra + chunk(b"IDAT", b"")


def test_the_pixel_limit_is_checked_in_the_header():
    assert probe(png_declaring(12_000, 10_000)).width == 12_000
    with pytest.raises(LimitError, match=r"60000 x 60000 .* 120 megapixels"):
        probe(png_declaring(60_000, 60_000))
    with pytest.raises(LimitError, match=r"0\.01 megapixels"):
        decode(photo(), max_pixels=10_000)


def test_files_that_would_keep_the_decoder_busy_are_refused():
    for content in (b"\xff\xd8" + b"\xff" * 5_000_000, png_declaring(1, 1, chunk(b"abCd", b"") * 100_000)):
        with pytest.raises(LimitError, match="20000 parts"):
            probe(content)
    content = photo(kind="JPEG", progressive=True)
    with pytest.raises(LimitError, match="500 scans"):
        decode(content[:-2] + content[content.rfind(b"\xff\xda") : -2] * 600 + content[-2:])


SAMPLES = [file_of(UPRIGHT[:16, :16], kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(SAMPLES), st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_damage_anywhere_gives_a_picture_or_a_clear_error(content, place, damage):
    content = content[:place] + damage + content[place + len(damage) :]
    with contextlib.suppress(KenpinError):
        picture, info = decode(content, max_pixels=10**6), probe(content)
        assert picture.pixels.shape == (info.height, info.width, 3)


def test_a_copy_for_browsers_is_upright_and_has_no_metadata():
    content = turned(UPRIGHT, 6, "JPEG", comment="secret", xmp=b"secret", quality=95)
    copy = Image.open(io.BytesIO(to_jpeg(content)))
    assert gap(np.asarray(copy), UPRIGHT) < 4
    assert not copy.getexif()
    assert b"secret" not in to_jpeg(content)
    assert probe(to_jpeg(content, 64)) == ImageInfo(64, 48, "image/jpeg")


def test_the_module_loads_no_engine():
    check = "import sys, kenpin.vision.images, kenpin.vision.build; sys.exit(bool({'cv2', 'onnx'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def as_a_viewer_shows(path):
    if path.suffix.lower() == ".heic":
        return pillow_heif.open_heif(path).to_pillow().convert("RGB")
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        values = np.asarray(image)
        shown = np.where(values == image.info.get("transparency"), 255, values / 257)
        return Image.fromarray(shown.round().astype(np.uint8)).convert("RGB")
    if image.mode == "CMYK" and "icc_profile" in image.info:
        profiles = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, *profiles, outputMode="RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def test_every_reference_photo_is_read_as_a_viewer_shows_it():
    paths = sorted(reference("data/images").glob("*/*"))
    assert len(paths) > 40
    for path in paths:
        content, shown = path.read_bytes(), as_a_viewer_shows(path)
        info, picture = probe(content), decode(content, 640)
        assert path.suffix.lower() in IMAGE_SUFFIXES
        assert (info.width, info.height) == (picture.width, picture.height) == shown.size, path
        small = [
            np.asarray(image.resize((32, 32), Image.Resampling.BOX))
            for image in (shown, Image.fromarray(picture.pixels))
        ]
        assert gap(*small) < 1.5, path
