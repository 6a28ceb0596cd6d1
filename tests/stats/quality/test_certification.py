import numpy as np
from scipy.stats import beta

from kenpin.stats.quality import bounds, certification
from tests.support import audited_photos
from tests.support.quality_simulations import Population, judge_certificates


def test_a_rate_just_over_the_target_is_rarely_proven_though_one_looks_after_every_audit():
    wrong = np.cumsum(np.random.default_rng(0).random((300, 1000)) < 0.0501, axis=1)
    assert 0 < bounds.proves_under(0.05, wrong, np.arange(1, 1001), 0.05).any(axis=1).mean() <= 0.05


def test_no_bound_is_lower_than_the_exact_one_for_a_single_look():
    wrong, audits = np.array([0, 0, 3, 40]), np.array([298, 5000, 200, 1000])
    assert (bounds.upper_bound(wrong, audits, 0.05) > beta.ppf(0.95, wrong + 1, audits - wrong)).all()


def test_the_risks_of_all_limits_rule_sets_and_periods_add_up_to_no_more_than_the_whole():
    total = sum(n * certification.level_for(n) for n in range(1, 1000)) * len(certification.DOUBT_LIMITS)
    assert 0.049 < total <= 0.05


def test_two_percent_wrong_is_certified_for_people_in_coco_and_never_broken():
    accepted, wrong = judge_certificates(Population(audited_photos.coco_val("person")), 0.02, 3000, runs=60)
    assert len(accepted) >= 48
    assert np.median(accepted) >= 0.45
    assert (wrong > 0.02).mean() <= 0.05


def test_a_true_certificate_is_rarely_contradicted_and_a_slip_after_a_long_good_record_is_found():
    random = np.random.default_rng(0)
    assert np.mean([bounds.contradicts(0.02, random.random(2000) < 0.02, 0.05) for _ in range(200)]) <= 0.05
    assert bounds.contradicts(0.02, random.random(10_400) < np.repeat([0.005, 0.1], [10_000, 400]), 0.05)


def test_the_period_is_the_one_with_the_most_draws_under_its_lowest_rate():
    draw = np.array([0.01, 0.5, 0.05, 0.9, 0.3])
    rate, rows = certification.fullest_period(draw, np.array([0.02, 1, 1, 1, 1]))
    assert (rate, rows.tolist()) == (1, [1, 2, 3, 4])
    rate, rows = certification.fullest_period(draw, np.array([1, 1, 1, 1, 0.4]))
    assert (rate, rows.tolist()) == (0.4, [0, 2, 4])
