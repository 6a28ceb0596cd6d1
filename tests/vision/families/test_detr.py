import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kenpin.vision.families import recognise
from kenpin.vision.families.detr import input_size
from kenpin.vision.signature import ModelError, Signature

PHOTO = np.zeros((100, 200, 3), np.uint8)


def export(columns=92, pixels=(None, 3, None, None), **inputs):
    outputs = {"logits": (None, 100, columns), "pred_boxes": (None, 100, 4)}
    return Signature({"pixel_values": pixels, **inputs}, outputs, {})


def answering(*objects, columns=92):
    """A graph whose first queries find (column, chance) in the middle of the photo, and whose others find nothing."""
    chances = np.full((1, 100, columns), 1e-12)
    chances[..., -1] = 1
    for query, (column, chance) in enumerate(objects):
        chances[0, query, [column, -1]] = chance, 1 - chance

    def run(inputs):
        run.shapes = {name: tensor.shape for name, tensor in inputs.items()}
        return {"logits": np.log(chances), "pred_boxes": np.tile([0.5, 0.5, 0.5, 0.2], (1, 100, 1))}

    return run


def test_coco_ids_become_names_and_boxes_pixels():
    family = recognise(export())
    found = family.find(answering((1, 0.9), (55, 0.3), (90, 0.6), (17, 0.1)), PHOTO, floor=0.25)
    assert [family.labels[index] for index in found.classes] == ["person", "orange", "toothbrush"]
    assert found.scores == pytest.approx([0.9, 0.3, 0.6])
    assert found.boxes[0] == pytest.approx([50, 40, 150, 60])
    assert (len(family.labels), family.confidence, family.review_below) == (80, 0.8, 0.9)


def test_a_fine_tuned_model_needs_its_labels():
    with pytest.raises(ModelError, match="2 classes"):
        recognise(export(columns=3))
    family = recognise(export(columns=3), ["nut", "bolt"])
    assert family.find(answering((1, 0.9), columns=3), PHOTO, 0.5).classes.tolist() == [1]


@pytest.mark.parametrize(
    ("signature", "shapes"),
    [
        (export(), {"pixel_values": (1, 3, 480, 960)}),
        (export(pixels=(1, 3, 512, 512)), {"pixel_values": (1, 3, 512, 512)}),
        (export(pixel_mask=(None, 64, 64)), {"pixel_values": (1, 3, 480, 960), "pixel_mask": (1, 64, 64)}),
        (export(pixel_mask=(1, None, None)), {"pixel_values": (1, 3, 480, 960), "pixel_mask": (1, 480, 960)}),
    ],
)
def test_each_export_gets_the_inputs_that_it_asks_for(signature, shapes):
    run = answering()
    recognise(signature).find(run, PHOTO, 0.5)
    assert run.shapes == shapes


def test_a_relative_that_needs_other_inputs_is_refused():
    with pytest.raises(ModelError, match=r"not supported.*input_ids"):
        recognise(export(input_ids=(1, None)))


@pytest.mark.parametrize(("objects", "cap_score"), [(49, None), (50, 1)])
def test_a_crowd_counts_as_a_cap_even_when_it_drags_the_scores_under_the_threshold(objects, cap_score):
    assert recognise(export()).find(answering(*[(1, 0.6)] * objects), PHOTO, floor=0.8).cap_score == cap_score


@pytest.mark.parametrize(
    ("photo", "size"), [((480, 640), (480, 640)), ((120, 160), (480, 640)), ((4000, 3000), (1067, 800))]
)
def test_a_photo_is_resized_only_to_reach_the_sizes_of_training(photo, size):
    assert input_size(*photo) == size


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_no_shape_of_photo_makes_an_empty_or_a_huge_input(height, width):
    shorter, longer = sorted(input_size(height, width))
    assert 1 <= shorter <= 800
    assert 480 <= longer <= 1333
