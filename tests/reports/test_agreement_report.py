import io
from contextlib import closing
from dataclasses import replace

import pytest
from PIL import Image
from skimage import data

from kenpin.reports.agreement import agreement_report
from kenpin.shapes.outlines import Cuboid
from tests.support.annotators import Habits, answered, simulate

HOSTILE = '<img src=x onerror="alert(1)">検品'


def photo(answer):
    file = io.BytesIO()
    Image.fromarray(data.chelsea()).save(file, "JPEG")
    return file.getvalue()


def test_the_page_gives_the_verdict_and_overlays_and_keeps_names_as_text(browser):
    answers = simulate([Habits(), Habits(), Habits(pad=(0.2, 0.3), mislabel=0.1)], 20, 3)
    answers = replace(
        answers,
        answers=tuple(replace(a, image=HOSTILE + a.image, annotator=HOSTILE + a.annotator) for a in answers.answers),
        label_names=tuple(HOSTILE + name for name in answers.label_names),
    )
    with closing(browser.new_page()) as page:
        page.set_viewport_size({"width": 400, "height": 800})
        page.set_content(agreement_report(answers, photo))
        assert "loose drawing" in page.locator(".verdict h2").inner_text()
        assert page.locator("tr", has_text="draws larger").locator("th").inner_text() == f"{HOSTILE}a2"
        assert page.locator("figure image").count() == 12
        assert page.locator("figure").first.locator(".key").count() == 3
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize("answers", [answered(), answered(("1", "a", []), ("1", "b", []))], ids=["none", "empty"])
def test_with_nothing_to_measure_the_page_says_why(answers):
    assert "Undefined: fewer than two images have two answers" in agreement_report(answers)


def test_an_unreadable_photo_leaves_the_shapes_on_a_blank():
    page = agreement_report(simulate([Habits(miss=0.3)] * 2, 3), lambda answer: b"not a photo")
    assert page.count("The photo cannot be read.") == page.count('class="overlay"') == 3


def test_cuboids_and_fractions_are_drawn_too():
    cars = [Cuboid((x, 1, 20), (4, 1.5, 2), (0, 0, 0, 1)) for x in (0, 9)]
    assert "least spread" in agreement_report(answered(("1", "a", cars), ("1", "b", cars[:1])))
    fractions = answered(("1", "a", [[0.25, 0.5, 0.5, 1]]), ("1", "b", []))
    fractions = replace(fractions, answers=tuple(replace(a, fractional=True) for a in fractions.answers))
    assert "M180 270 360 270" in agreement_report(fractions)
