"""Files as the tools themselves wrote them."""

import numpy as np
import pytest

from kenpin.errors import KenpinError
from kenpin.formats import read
from kenpin.formats.names import path_parts, without_suffix
from kenpin.shapes.boxes import box_iou
from tests.support.reference import reference

# The answers and objects of each.
SAMPLES = {
    "coco/cvat_export_2label": (4, 23),
    "coco/labelme_export": (3, 12),
    "coco/rle_compressed": (99, 734),
    "coco/rle_datumaro": (2, 3),
    "coco/roboflow_chess": (29, 376),
    "cuboids/kitti": (3, 6),
    "cvat/2label": (4, 23),
    "cvat/datumaro/for_images/export_project": (6, 6),
    "cvat/datumaro/for_images/export_task": (2, 1),
    "label_studio/export_coco": (1, 2),
    "label_studio/export_yolo/data.json": (3, 6),
    "label_studio/export_yolo/data_keypoints.json": (1, 1),
    "label_studio/export_yolo/data_obb.json": (3, 25),
    "label_studio/export_yolo/data_polygons.json": (1, 1),
    "labelme/bbox": (3, 9),
    "labelme/polygons": (3, 14),
    "labelme/primitives": (1, 5),
    "labelme/tutorial": (1, 4),
    "voc/cvat_export_2label": (4, 18),
    "voc/labelimg_2label": (4, 25),
    "yolo/detect": (8, 30),
    "yolo/label_studio_import": (7, 25),
    "yolo/roboflow_datumaro": (3, 4),
    "yolo/segment": (8, 30),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_sample_of_still_images_loads(sample):
    found = read(reference(f"data/formats/{sample}"))
    assert (len(found.answers), len(found)) == SAMPLES[sample]


def test_video_is_refused():
    with pytest.raises(KenpinError, match="video"):
        read(reference("data/formats/cvat/datumaro/for_video"))


def keys(found):
    stems = [without_suffix(path_parts(each.image)[-1]).lstrip("0") + (each.annotator or "") for each in found.answers]
    return np.array(
        [f"{stems[index]} {found.label_names[label]}" for index, label in zip(found.answer, found.label, strict=True)]
    )


@pytest.mark.parametrize(
    ("part", "whole", "least_iou"),
    [
        ("formats/voc/cvat_export_2label", "formats/cvat/2label", 0.999999),
        ("formats/cvat/2label", "formats/coco/cvat_export_2label", 0.98),  # the export rounds ellipses to pixels
        ("formats/coco/labelme_export", "formats/labelme/polygons", 0.8),  # and these polygons too
        ("formats/yolo/segment", "formats/yolo/detect", 0.999),
        ("formats/yolo/detect/labels/train", "coco128/instances_train2017.json", 0.999),
        ("agreement/lvis200/boxes.json", "agreement/lvis200/lvis_v1.0_val_doubly_annos_subset200.json", 0.999999),
    ],
)
def test_the_same_labels_in_two_formats_are_the_same_objects(part, whole, least_iou):
    a, b = read(reference(f"data/{part}")), read(reference(f"data/{whole}"), outlines=False)
    others = keys(b)
    for key, box in zip(keys(a), a.boxes, strict=True):
        assert box_iou(box, b.boxes[others == key]).max() >= least_iou, key
