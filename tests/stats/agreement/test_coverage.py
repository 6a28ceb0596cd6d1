"""How often the 95% intervals hold the value that a very large study gives."""

import numpy as np
import pytest

from kenpin.stats.agreement import measure_agreement
from tests.support.annotators import Habits, simulate

STUDIES = {
    "rare errors": ([Habits(0.02, miss=0.01, mislabel=0.01)] * 2, (1, 3), "scattered"),
    "common errors": ([Habits(0.07, miss=0.15, mislabel=0.2)] * 3, (0, 5), "centred"),
    "blind": ([Habits(), Habits(blind=True)], (1, 4), "centred"),
}


def measures(name, images, seed):
    habits, objects, layout = STUDIES[name]
    result = measure_agreement(simulate(habits, images, objects, layout, seed, uneven=True))
    return {
        "detection": result.detection,
        "classification": result.classification,
        "localisation σ": result.localisation.sigma,
        "localisation KS": result.localisation.ks,
        "overall σ": result.overall.sigma,
        "overall KS": result.overall.ks,
        "mean IoU": result.mean_iou,
        "an annotator's detection": result.annotators[0].detection,
    }


def coverage(name, images, studies):
    truth = measures(name, 20_000, seed=10**6)
    samples = [measures(name, images, seed) for seed in range(studies)]
    return {
        measure: np.mean(
            [e.interval[0] <= true.value <= e.interval[1] for each in samples if (e := each[measure]).interval]
        )
        for measure, true in truth.items()
    }


@pytest.mark.parametrize("name", STUDIES)
def test_intervals_cover_when_errors_cluster_in_images(name):
    found = coverage(name, images=30, studies=100)
    assert min(found.values()) >= 0.9, found


def test_an_interval_stays_open_when_no_error_was_seen():
    result = measure_agreement(simulate([Habits(jitter=0)] * 2, 30))
    for estimate in (result.detection, result.classification, result.localisation.sigma, result.overall.ks):
        assert estimate.value == estimate.interval[1] == 1
        assert 0.5 < estimate.interval[0] < 0.95


def test_more_annotators_do_not_count_as_more_images():
    def width(copies):
        low, high = measure_agreement(
            simulate([Habits(), Habits(miss=0.3)] * copies, 40, uneven=True)
        ).detection.interval
        return high - low

    assert width(4) > width(1) / 3  # 28 times the pairs would narrow it by more than 5
