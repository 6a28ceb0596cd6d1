"""The files of drawing tools: VOC, CVAT, Label Studio, LabelMe and KITTI."""

import base64
import io
import math

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from kenpin.errors import KenpinError
from kenpin.formats import read
from kenpin.shapes.masks import decode_mask
from tests.support.annotation_files import blank_photo, objects, save

SIZE = {"original_width": 200, "original_height": 100}
RECTANGLE = {"x": 40, "y": 30, "width": 20, "height": 40}
PATCH = np.array([[0, 1, 1], [1, 1, 0]], bool)


def voc(extra=""):
    box = "<bndbox><xmin>80</xmin><ymin>30</ymin><xmax>120</xmax><ymax>70</ymax></bndbox>"
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>a.jpg</filename>{size}<object><name>kiwi</name>{extra}{box}</object></annotation>"


def cvat(shapes):
    return f'<annotations><image name="a.jpg" width="200" height="100">{shapes}</image></annotations>'


def region(kind, **value):
    return {"id": "r", "type": kind, "value": value} | SIZE


def studio(*results, **task):
    return {"data": {"image": "/data/upload/3/0a1b2c3d-a.jpg"}, "annotations": [{"result": results}]} | task


def labelme(*shapes):
    shapes = [{"label": "kiwi"} | shape for shape in shapes]
    return {"imagePath": "..\\photos\\a.jpg", "imageWidth": 200, "imageHeight": 100, "shapes": shapes}


SAME = {
    "voc.xml": voc(),
    "cvat.xml": cvat('<box label="kiwi" xtl="80" ytl="30" xbr="120" ybr="70"/>'),
    "studio.json": [studio(region("rectanglelabels", **RECTANGLE, rectanglelabels=["kiwi"]))],
    "studio-apart.json": [studio(region("rectangle", **RECTANGLE), region("labels", **RECTANGLE, labels=["kiwi"]))],
    "labelme.json": labelme({"shape_type": "rectangle", "points": [[120, 30], [80, 70]]}),
    "table.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,kiwi,80,30,120,70",
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_box_reads_alike_from_every_tool(tmp_path, name):
    found = read(save(tmp_path, {name: SAME[name]}))
    assert [(each.image, each.width, each.height) for each in found.answers] == [("a.jpg", 200, 100)]
    assert (objects(found), found.notices) == ([("kiwi", [80, 30, 120, 70])], ())


def test_voc_keeps_its_difficult_flag_and_ignores_parts(tmp_path):
    part = "<part><name>skin</name><bndbox><xmin>1</xmin></bndbox></part><difficult>1</difficult>"
    found = read(save(tmp_path, {"a.xml": voc(part)}))
    assert (objects(found), found.difficult.tolist()) == ([("kiwi", [80, 30, 120, 70])], [True])


def test_a_renamed_file_goes_with_the_photo_of_its_new_name(tmp_path):
    save(tmp_path, {"Annotations/b.xml": voc(), "JPEGImages/b.jpg": blank_photo(), "JPEGImages/a.jpg": blank_photo()})
    assert read(tmp_path).answers[0].image == "JPEGImages/b.jpg"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE annotation [<!ENTITY e "kiwi">]>' + voc("&e;"), "entities"),
        ('<!DOCTYPE annotation [<!ENTITY e SYSTEM "other.txt">]>' + voc("&e;"), "entities"),
        (voc("<a>" * 50_000), "nested too deeply"),
        (voc()[:-5], "not valid XML"),
        (voc().replace("80", "left"), "object 1: xmin is 'left'"),
        ('<annotations><track id="0"/></annotations>', "video"),
        (cvat('<mask label="x" rle="1, 2" left="0" top="0" width="3" height="2"/>'), "shape 1: the mask's runs"),
    ],
    ids=range(7),
)
def test_unsafe_or_broken_xml_is_refused(tmp_path, content, message):
    with pytest.raises(KenpinError, match=message):
        read(save(tmp_path, {"a.xml": content}))


def test_turned_shapes_turn_about_each_tools_own_pivot(tmp_path):
    about_centre = cvat('<box label="x" xtl="80" ytl="40" xbr="120" ybr="60" rotation="90"/>')
    assert objects(read(save(tmp_path, {"a.xml": about_centre}))) == [("x", [90, 30, 110, 70])]
    about_corner = studio(
        region("rectanglelabels", x=40, y=30, width=20, height=10, rotation=90, rectanglelabels=["x"])
    )
    assert objects(read(save(tmp_path, {"a.json": about_corner}))) == [("x", [70, 30, 80, 70])]


def brush(pixels):
    """Label Studio's packing, with 8-bit values and one run for each pixel."""
    bits = f"{pixels.size * 4:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    bits += "".join(f"100011{255 * value:08b}" for value in pixels.ravel().tolist())
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def test_the_same_mask_reads_alike_from_every_tool(tmp_path):
    expected = np.zeros((100, 200), bool)
    expected[98:, 197:] = PATCH
    png = io.BytesIO()
    Image.fromarray(PATCH.astype(np.uint8)).save(png, "PNG")
    patch = {"shape_type": "mask", "points": [[197, 98], [199, 99]], "mask": base64.b64encode(png.getvalue()).decode()}
    files = {
        "cvat.xml": cvat('<mask label="kiwi" rle="1, 4, 1" left="197" top="98" width="3" height="2"/>'),
        "labelme.json": labelme(patch),
        "studio.json": studio(region("brushlabels", rle=brush(expected), brushlabels=["kiwi"])),
    }
    for name, content in files.items():
        assert np.array_equal(decode_mask(read(save(tmp_path, {name: content})).shapes[0]), expected), name


def test_grouped_polygons_are_one_object_and_lines_are_reported(tmp_path):
    parts = [{"points": [[x, 0], [x + 5, 0], [x, 5]], "group_id": 0} for x in (0, 50)]
    found = read(save(tmp_path, {"a.json": labelme(*parts, {"shape_type": "line", "points": [[0, 0], [9, 9]]})}))
    assert (objects(found), len(found.shapes[0].parts)) == ([("kiwi", [0, 0, 55, 5])], 2)
    assert found.notices == ('Shapes of the kind "line" are not boxes or areas, and were left out: a.json, shape 3.',)


def test_label_studio_tells_empty_answers_from_skipped_tasks(tmp_path):
    box = region("rectanglelabels", **RECTANGLE, rectanglelabels=["kiwi"]) | {"score": 0.3}
    answers = [
        {"completed_by": {"id": 1, "email": "a@example.com"}, "result": [box]},
        {"completed_by": 2, "result": [], "updated_at": "2024-02"},
        {"completed_by": 2, "result": [box], "updated_at": "2024-01"},
        {"completed_by": 3, "result": [], "was_cancelled": True},
    ]
    unseen = {"id": 9, "data": {"image": "/data/local-files/?d=lot%201/b.jpg"}, "annotations": []}
    found = read(save(tmp_path, {"a.json": [studio(annotations=answers), unseen]}))
    assert [(each.annotator, each.width) for each in found.answers] == [("a@example.com", 200), ("2", 200)]
    assert (found.answer.tolist(), np.isnan(found.scores).all()) == ([0], True)
    assert "never annotated have no answer: a.json, task 9" in found.notices[1]

    found = read(save(tmp_path, {"a.json": [unseen | {"predictions": [{"result": [box]}]}]}))
    assert (found.answers[0].image, found.scores.tolist()) == ("lot 1/b.jpg", [0.3])


def test_a_kitti_cuboid_has_the_corners_that_its_development_kit_gives(tmp_path):
    height, width, length, yaw = 1.5, 1.8, 4.0, 0.6
    lines = f"Car 0 0 0 10 20 30 40 {height} {width} {length} 2 1.6 30 {yaw}\n"
    lines += "DontCare -1 -1 -10 1 2 3 4 -1 -1 -1 -1000 -1000 -1000 -10"
    save(tmp_path, {"label_2/0.txt": lines, "label_2/1.txt": "", "calib/0.txt": "P0: 1 0 0"})
    found = read(tmp_path)
    (cuboid,) = found.shapes
    corner = Rotation.from_quat(cuboid.rotation).apply(np.array(cuboid.size) / 2) + cuboid.center
    cos, sin = math.cos(yaw), math.sin(yaw)
    assert corner == pytest.approx(
        [2 + cos * length / 2 + sin * width / 2, 1.6, 30 - sin * length / 2 + cos * width / 2]
    )
    assert (len(found.answers), objects(found)) == (2, [("Car", [10, 20, 30, 40])])
    assert "DontCare" in found.notices[0]
