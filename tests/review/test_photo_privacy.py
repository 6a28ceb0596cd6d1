import io

import pillow_heif
from PIL import ExifTags, Image

from tests.support.models import scene, things
from tests.support.reviewing import DOUBTFUL, Reviewer

PLACE = "Warehouse-at-35.68N"


def located(kind):
    """A photo that tells where it was taken in EXIF, and in XMP and a comment where the format has them."""
    image, file, exif = Image.open(io.BytesIO(scene(*things(DOUBTFUL)))), io.BytesIO(), Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (35.0, 40.0, 48.0), ExifTags.GPS.GPSMapDatum: PLACE}
    metadata = {"exif": exif.tobytes(), "xmp": f"<x:xmpmeta>{PLACE}</x:xmpmeta>".encode(), "comment": PLACE}
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, **metadata)
    else:
        image.save(file, kind, **metadata)
    assert PLACE.encode() in file.getvalue()
    return file.getvalue()


def test_a_reviewer_gets_a_photo_of_any_format_without_its_metadata_and_never_the_original(service):
    reviewer = Reviewer(service, "reviewer-1")
    service.api.patch("/v1/projects/default/policy", json={"audit_rate": 1, "second_opinion_rate": 0})
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"):
        job = service.job(image=located(kind))
        task = reviewer.claim()
        assert task["job_id"] == job["id"]
        for query in ({}, {"size": 64}):
            photo = service.api.get(task["image_url"], params=query, headers=reviewer.headers).content
            assert [marker for marker, _ in Image.open(io.BytesIO(photo)).applist] == ["APP0"], kind
            assert PLACE.encode() not in photo
        assert service.api.get(f"/v1/jobs/{job['id']}/image", headers=reviewer.headers).status_code == 403
        reviewer.submit(task).raise_for_status()
