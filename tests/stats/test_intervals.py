import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from kenpin.stats.estimate import Estimate
from kenpin.stats.intervals import differences, growth_to_decide, proportion, proportions

RUNS = 1000
images = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=30).filter(
    lambda rows: np.sum(rows) > 0
)


def errors(rng, trials, rate, pattern):
    whole = trials * (rng.random(trials.shape) < (rate if pattern == "whole images" else rate / 2))
    if pattern == "independent":
        return rng.binomial(trials, rate)
    if pattern == "mixed":
        return np.maximum(whole, rng.binomial(trials, rate / (2 - rate)))
    return whole


def sizes(rng, count):
    return rng.geometric(1 / 7, RUNS * count), np.arange(RUNS).repeat(count)


def coverage(estimates, truth):
    return np.mean([e.interval[0] <= truth <= e.interval[1] for e in estimates if e.value is not None])


@pytest.mark.parametrize("pattern", ["independent", "whole images", "mixed"])
@pytest.mark.parametrize("rate", [0.01, 0.02, 0.3])
@pytest.mark.parametrize("count", [5, 30, 100, 300])
def test_the_interval_covers_the_true_rate(count, rate, pattern):
    rng = np.random.default_rng(count)
    trials, run = sizes(rng, count)
    estimates = proportions(trials - errors(rng, trials, rate, pattern), trials, run, RUNS)
    assert coverage(estimates, 1 - rate) >= 0.94


def test_weights_undo_a_sample_that_favours_bad_images():
    rng = np.random.default_rng(0)
    trials, run = sizes(rng, 600)
    doubtful = rng.random(len(trials)) < 0.1
    right = rng.binomial(trials, np.where(doubtful, 0.7, 0.99))
    probability = np.where(doubtful, 0.8, 0.1)
    drawn = rng.random(len(trials)) < probability
    estimates = proportions(right[drawn], trials[drawn], run[drawn], RUNS, weights=1 / probability[drawn])
    assert np.mean([e.value for e in estimates]) == pytest.approx(0.961, abs=0.002)
    assert coverage(estimates, 0.961) >= 0.95


@pytest.mark.parametrize(("right", "count"), [(0, 1), (1, 1), (0, 30), (30, 30), (29, 30), (140, 300)])
def test_with_one_object_an_image_it_is_clopper_pearson(right, count):
    estimate = proportion(np.arange(count) < right, np.ones(count))
    assert estimate.interval == pytest.approx(tuple(binomtest(right, count).proportion_ci()))


def test_on_a_large_set_it_is_no_wider_than_the_bootstrap_by_much():
    rng = np.random.default_rng(0)
    trials = rng.geometric(1 / 7, 2000)
    right = rng.binomial(trials, rng.beta(4, 1, 2000))
    draws = rng.integers(2000, size=(1000, 2000))
    bootstrap = np.quantile(right[draws].sum(1) / trials[draws].sum(1), [0.025, 0.975])
    assert np.ptp(proportion(right, trials).interval) == pytest.approx(np.ptp(bootstrap), rel=0.12)


def test_many_objects_in_one_image_are_one_observation():
    assert proportion([500], [500]).interval == pytest.approx((0.025, 1))


@pytest.mark.parametrize("count", [3, 30, 300])
def test_an_error_never_raises_the_lower_limit(count):
    trials = np.full(count, 10)
    limits = [proportion(trials - (np.arange(count) < wrong), trials).interval[0] for wrong in range(4)]
    assert limits == sorted(limits, reverse=True)


@given(images, st.floats(0.1, 50))
def test_the_interval_holds_its_value_and_ignores_the_scale_of_the_weights(rows, weight):
    right, trials = np.array(rows)[:, 0], np.sum(rows, axis=1)
    estimate = proportion(right, trials)
    assert 0 <= estimate.interval[0] <= estimate.value <= estimate.interval[1] <= 1
    assert estimate.interval[0] < estimate.interval[1]
    assert proportion(right, trials, weights=[weight] * len(rows)).interval == pytest.approx(estimate.interval)


def test_no_trials_give_no_value_and_the_reason():
    assert proportion([], [], reason="why") == proportion([0], [0], reason="why") == Estimate.undefined("why")
    assert differences(([1], [2]), ([0], [0]), reason="why") == [Estimate.undefined("why")]


@pytest.mark.parametrize("pattern", ["independent", "whole images", "mixed"])
@pytest.mark.parametrize("loss", [0.02, 0.2])
@pytest.mark.parametrize("count", [5, 30, 300])
def test_a_paired_interval_covers_the_true_difference(count, loss, pattern):
    rng = np.random.default_rng(count)
    trials, run = sizes(rng, count)
    better = rng.binomial(trials, rng.beta(4, 1, len(trials)))
    worse = better - errors(rng, better, loss, pattern)
    assert coverage(differences((better, trials), (worse, trials), run, RUNS), 0.8 * loss) >= 0.94


def test_a_few_crowded_photos_do_not_hide_a_steady_loss():
    rng = np.random.default_rng(0)
    trials, run = rng.geometric(1 / 7, RUNS * 60), np.arange(RUNS).repeat(60)
    worse = rng.binomial(trials, 0.9)
    seen = [each.interval[0] > 0 for each in differences((trials, trials), (worse, trials), run, RUNS)]
    assert np.mean(seen) > 0.8


def test_pairing_sees_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    trials = np.full(300, 5)
    better = rng.binomial(trials, rng.beta(1, 1, 300))
    worse = rng.binomial(better, 0.94)
    assert proportion(worse, trials).interval[1] > proportion(better, trials).interval[0]
    assert differences((better, trials), (worse, trials))[0].interval[0] > 0


def test_models_that_never_disagreed_on_30_images_may_still_differ():
    same = (np.arange(30) % 2, np.ones(30))
    (estimate,) = differences(same, same)
    assert estimate.value == 0
    assert estimate.interval == pytest.approx((-0.116, 0.116), abs=0.01)


def test_it_says_how_much_larger_a_set_must_be():
    assert 30 * growth_to_decide(np.ones(30), np.ones(30), 0.99) == pytest.approx(368, rel=0.03)
    assert growth_to_decide([1, 0], [1, 1], 0.5) is None
    assert growth_to_decide([0], [0], 0.5) is None
