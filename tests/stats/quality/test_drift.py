import cv2
import numpy as np
import pytest
from scipy.stats import fisher_exact
from skimage import data

from kenpin.stats.quality import drift, silence
from kenpin.vision.exposure import brightness_and_sharpness
from tests.support.quality_simulations import alarms, fixed_camera, stream

CHANGES = {
    "brightness": lambda b, s, labels, n, score: (b / 2, s, labels, n, score),
    "sharpness": lambda b, s, labels, n, score: (b, s / 2, labels, n, score),
    "score": lambda b, s, labels, n, score: (b, s, labels, n, score - 0.2),
    "count": lambda b, s, labels, n, score: (b, s, labels, n // 2, score),
    "label": lambda b, s, labels, n, score: (b, s, ["lid"], n, score),
    "empty": lambda b, s, labels, n, score: (b, s, [], 0, None),
}


@pytest.mark.parametrize("signal", CHANGES)
def test_a_change_is_named_once_and_within_200_photos(signal):
    random = np.random.default_rng(0)
    looks = fixed_camera(2000, random)
    raised = alarms(stream([*looks[:1230], *(CHANGES[signal](*look) for look in looks[1230:])], random))
    [seen] = [end for end, alarm in raised if signal in {change.signal for change in alarm.changes}]
    assert 1230 < raised[0][0] <= seen <= 1430


@pytest.mark.parametrize("per_day", [150, 300, 3000])
def test_daylight_at_a_fixed_camera_raises_nothing(per_day):
    random = np.random.default_rng(0)
    assert alarms(stream(fixed_camera(5000, random, per_day), random, per_day)) == []


def test_a_lens_that_fouls_over_weeks_is_noticed():
    random = np.random.default_rng(0)
    fouling = np.interp(np.arange(8000), [2000, 8000], [1, 0.5])
    looks = [(b, s * left, *rest) for (b, s, *rest), left in zip(fixed_camera(8000, random, 200), fouling, strict=True)]
    assert [alarm.changes[0].signal for _, alarm in alarms(stream(looks, random, 200))] == ["sharpness"]


def test_the_comparison_of_two_shares_is_fishers():
    before, after = np.repeat([0.0, 1], [390, 10]), np.repeat([0.0, 1], [85, 15])
    assert drift.differs(before, after) == pytest.approx(6 * fisher_exact([[390, 10], [85, 15]], "greater").pvalue)


def test_sharpness_falls_with_blur_in_either_direction_but_not_with_the_light():
    photo = data.astronaut()
    brightness, sharpness = brightness_and_sharpness(photo)
    assert brightness_and_sharpness(photo // 2) == pytest.approx((brightness / 2, sharpness), rel=0.03)
    assert all(brightness_and_sharpness(cv2.blur(photo, size))[1] < sharpness / 1.5 for size in ((1, 9), (9, 1)))
    assert brightness_and_sharpness(np.zeros((1, 1, 3), np.uint8)) == (0, 1)


def test_nights_and_weekends_are_no_silence_but_a_missing_morning_is():
    random, hours = np.random.default_rng(0), {0: 1}
    for hour in range(5 * 168):
        assert not silence.missed(hours, hour * silence.HOUR)
        if hour % 168 < 120 and 8 <= hour % 24 < 17:
            hours = silence.counted(hours, [hour * silence.HOUR] * random.poisson(15))
    assert silence.missed(hours, (5 * 168 + 12) * silence.HOUR)
