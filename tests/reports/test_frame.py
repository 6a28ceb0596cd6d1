from xml.etree import ElementTree

import numpy as np
import pytest

from kenpin.reports import text
from kenpin.reports.charts import chart
from kenpin.reports.overlay import Mark, overlay
from kenpin.shapes.masks import encode_mask
from kenpin.shapes.outlines import Polygon
from kenpin.stats.estimate import Estimate
from tests.support.models import scene

AWKWARD = '<script>"みかん" $x^$ font-family: a;'


def elements(svg, name):
    return ElementTree.fromstring(str(svg)).findall(f".//{{*}}{name}")


def test_a_chart_keeps_text_as_text_and_is_the_same_each_time():
    first, second = (chart(lambda axes: axes.barh([AWKWARD], [1]), AWKWARD) for _ in range(2))
    assert first == second
    assert AWKWARD in [element.text for element in elements(first, "text")]
    assert not elements(first, "style")


def test_an_overlay_embeds_the_photo_at_its_size():
    svg = overlay([Mark([1, 2, 30, 40], AWKWARD)], AWKWARD, (None, None), scene())
    assert 'viewBox="0 0 320 256"' in svg
    assert elements(svg, "image")[0].get("href").startswith("data:image/jpeg;base64,")
    assert [element.text for element in elements(svg, "text")] == [AWKWARD]


def test_outlines_are_drawn_without_a_photo():
    triangle = Polygon((np.array([[0.0, 0], [9, 0], [0, 9]]),))
    square = encode_mask(np.pad(np.ones((3, 3), bool), 2))
    svg = overlay([Mark([0, 0, 9, 9], shape=triangle), Mark([2, 2, 5, 5], shape=square)], "", (None, None))
    assert {path.get("d") for path in elements(svg, "path")} == {"M0 0 9 0 0 9Z", "M2.5 2.5 2.5 4.5 4.5 4.5 4.5 2.5Z"}


@pytest.mark.parametrize(("value", "written"), [(1, "100.0%"), (0.99999, "99.9%"), (1e-6, "0.1%"), (None, "-")])
def test_only_all_reads_as_100_percent(value, written):
    assert text.percent(value) == written


def test_a_difference_is_written_in_points():
    assert text.with_interval(Estimate(-0.0001, (-0.02, 0.031)), text.points) == "+0.0 [-2.0, +3.1]"
