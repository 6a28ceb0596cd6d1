import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kenpin.stats.quality.weights import within_queue
from tests.support import audited_photos
from tests.support.quality_simulations import Population, Week, judge_estimates

SHARES = slice(0, 4)


@pytest.fixture(scope="module")
def population():
    return Population(audited_photos.synthetic())


@pytest.mark.parametrize("expired", [False, True])
def test_a_backlog_and_a_changing_rate_bias_the_reviewed_jobs_but_not_the_estimates(population, expired):
    week = Week(jobs=4000, rates=(0.1, 0.4), reviewed=0.6, expired=expired, audited=0.6)
    judged = judge_estimates(population, week, runs=50)
    assert judged["undefined"] == 0
    for side in ("model", "delivered"):
        assert np.abs(judged[side]["bias"][SHARES]).max() < 0.01
        assert judged[side]["coverage"].min() >= 0.9
    assert np.abs(judged["reviewed_only"]["bias"][SHARES]).max() > 0.1


def test_reviewers_who_wave_errors_through_lower_the_delivered_figure(population):
    careful, careless = (judge_estimates(population, Week(waved_through=share), 20)["delivered"] for share in (0, 0.2))
    assert careless["truth"][2] > careful["truth"][2] + 0.02
    assert np.abs(careless["bias"][SHARES]).max() < 0.01


@pytest.mark.parametrize("reviewed", [0.15, 0.5])
def test_one_large_upload_that_is_partly_reviewed_does_not_bias_the_estimates(population, reviewed):
    judged = judge_estimates(population, Week(hours=0.01, rates=(0.2, 0.2), reviewed=reviewed), runs=50)
    assert judged["undefined"] == 0
    assert np.abs(judged["model"]["bias"][SHARES]).max() < 0.01
    assert judged["model"]["coverage"].min() >= 0.9


@given(st.lists(st.tuples(st.floats(1, 100), st.booleans(), st.integers(0, 5)), max_size=60))
def test_the_answered_jobs_take_over_the_whole_weight(rows):
    weights, answered, position = map(np.array, zip((1.0, True, 0), *rows, strict=True))
    moved = within_queue(weights, answered, position)
    assert moved.sum() == pytest.approx(weights.sum())
    assert not moved[~answered].any()
