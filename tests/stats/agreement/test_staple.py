import gzip
import json

import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kenpin.shapes.masks import decode_mask, encode_mask, rasterise
from kenpin.shapes.outlines import Polygon
from kenpin.stats.agreement import find_consensus, measure_agreement
from kenpin.stats.agreement.staple import Ballot, staple, staple_all
from tests.support.annotators import answered
from tests.support.reference import reference

RADIUS = np.hypot(*np.mgrid[-32:32, -40:40])
TRUTH = RADIUS < 20


def assert_like_simpleitk(result, masks):
    peer = SimpleITK.STAPLEImageFilter()
    peer.SetNumberOfThreads(1)
    probability = SimpleITK.GetArrayFromImage(
        peer.Execute([SimpleITK.GetImageFromArray(m.astype(np.uint8)) for m in masks])
    )
    assert result.sensitivity == pytest.approx(peer.GetSensitivity(), abs=1e-5)
    assert result.specificity == pytest.approx(peer.GetSpecificity(), abs=1e-5)
    decided = abs(probability.ravel() - 0.5) > 1e-4
    assert (result.consensus() == (probability.ravel() > 0.5))[decided].all()


def noisy(rng, error):
    return TRUTH ^ (rng.random(TRUTH.shape) < error)


def dice(mask):
    return 2 * (mask.ravel() & TRUTH.ravel()).sum() / (mask.sum() + TRUTH.sum())


def drawn(*masks):
    return answered(*(("1", f"{i}", [encode_mask(mask)] if mask.any() else []) for i, mask in enumerate(masks)))


@pytest.mark.parametrize("raters", [2, 3, 5, 8, 9, 20])
def test_rates_equal_simpleitks(raters):
    rng = np.random.default_rng(raters)
    masks = [noisy(rng, error) for error in rng.uniform(0.01, 0.2, raters)]
    assert_like_simpleitk(staple(masks), masks)


def test_rates_equal_simpleitks_on_radiologists_outlines():
    slices = json.loads(gzip.decompress(reference("data/agreement/lidc/slices_4readers.json.gz").read_bytes()))
    cases = []
    for each in slices[::20]:
        outlines = [np.array(outline["xy"], float) for outline in each["outlines"]]
        corner = np.concatenate(outlines).min(axis=0) - 8
        width, height = (np.concatenate(outlines).max(axis=0) + 8 - corner).astype(int).tolist()
        cases.append([decode_mask(rasterise(Polygon((points - corner,)), height, width)) for points in outlines])
    for result, masks in zip(staple_all([Ballot.count(masks) for masks in cases]), cases, strict=True):
        assert_like_simpleitk(result, masks)


def test_staple_beats_a_majority_when_errors_are_independent_but_not_when_they_are_shared():
    rng = np.random.default_rng(0)
    independent = [noisy(rng, error) for error in (0.01, 0.01, 0.3, 0.3, 0.3)]
    assert dice(staple(independent).consensus()) > dice(np.mean(independent, axis=0) > 0.5) + 0.03
    shared = [TRUTH, TRUTH, *[noisy(rng, 0.1)] * 3]
    assert dice(staple(shared).consensus()) <= dice(np.mean(shared, axis=0) > 0.5) < 0.9


def test_the_report_keeps_one_who_drew_nothing_and_says_what_the_rates_mean():
    masks = [TRUTH, TRUTH, RADIUS < 20.3, RADIUS < 17, RADIUS < 24, RADIUS < 0]
    rates = measure_agreement(drawn(*masks)).staple
    on_pixels = staple(masks)
    assert_like_simpleitk(on_pixels, masks)
    assert [row.sensitivity.value for row in rates.annotators] == pytest.approx(on_pixels.sensitivity, abs=1e-9)
    assert [row.specificity.value for row in rates.annotators] == pytest.approx(on_pixels.specificity, abs=1e-9)
    assert [row.meaning for row in rates.annotators[2:]] == [
        "close to the consensus",
        "draws too tight",
        "draws too wide",
        "drew nothing",
    ]
    assert rates.region == "every pixel of the image"


def test_an_object_left_out_is_not_called_a_tight_outline():
    left, right = (encode_mask(np.roll(RADIUS < 12, shift, axis=1)) for shift in (-20, 20))
    rates = measure_agreement(answered(("1", "a", [left, right]), ("1", "b", [left, right]), ("1", "c", [left]))).staple
    assert (rates.annotators[2].sensitivity.value, rates.annotators[2].meaning) == (
        pytest.approx(0.5),
        "misses objects",
    )


@given(arrays(bool, (40, 70), elements=st.booleans()).filter(np.any))
def test_the_consensus_of_identical_masks_is_that_mask(mask):
    [fused] = find_consensus(drawn(mask, mask, mask)).annotations.shapes
    assert (decode_mask(fused) == mask).all()
