"""Seeded simulations of live quality. The tests run them small, and the benchmark at full size."""

from dataclasses import dataclass

import numpy as np

from kenpin.stats.quality import certification, drift
from kenpin.stats.quality.estimates import Graded
from kenpin.stats.quality.sample import Drawn, Sample
from kenpin.stats.quality.scoring import Scores, score
from kenpin.stats.routing import MOST_URGENT, RANDOM_FIRST, urgency
from tests.support.audited_photos import YOLO

MEASURES = ("precision", "recall", "wrong_images", "wrong_counts", "count_error")


class Population:
    """Photos that the model has answered, from which a simulation draws its jobs."""

    def __init__(self, photos, policy=YOLO):
        routings = photos.routed(policy)
        self.results = [each.detections for each in routings]
        self.doubt = np.array([each.doubt for each in routings])
        self.urgency = np.array([urgency(each.reasons, each.doubt) for each in routings])
        self.routed = np.array([bool(each.reasons) for each in routings])
        self.model = score(self.results, photos.truths)
        self.perfect = score(photos.truths, photos.truths)
        self.wrong = Scores.of(self.model).wrong("boxes")
        self._totals = [self._per_image(scores) for scores in (self.model, self.perfect)]

    def __len__(self):
        return len(self.doubt)

    def truth(self, photo, corrected):
        """The measures of these jobs, where those `corrected` were put right by a person."""
        tp, fp, fn, miscount = np.where(corrected, self._totals[1][:, photo], self._totals[0][:, photo])
        ratios = tp.sum() / (tp + fp).sum(), tp.sum() / (tp + fn).sum()
        return np.array([*ratios, (fp + fn > 0).mean(), (miscount > 0).mean(), miscount.mean()])

    @staticmethod
    def _per_image(scores):
        table = Scores.of(scores)
        return np.array([table.per_image(column) for column in (table.tp, table.fp, table.fn, table.miscount)])


@dataclass(frozen=True)
class Week:
    """How a week of jobs is reviewed. The review queue goes by arrival, less some hours for urgency."""

    jobs: int = 10_000
    hours: float = 168
    rates: tuple = (0.05, 0.05)  # in the first half and in the second, whose photos are harder if the rates differ
    reviewed: float = 1  # the share of the review queue that is reached
    expired: bool = False  # whether the rest has passed its deadline
    audited: float = 1  # the share of open audits that is answered by the end
    waved_through: float = 0


def run_week(population, week, random):
    """The drawn jobs; and the true measures of the model, of what was delivered, and of the reviewed jobs alone."""
    arrival = np.sort(random.uniform(0, week.hours, week.jobs))
    late = arrival > week.hours / 2
    photo, rival = random.integers(len(population), size=(2, week.jobs))
    if week.rates[0] != week.rates[1]:
        photo = np.where(late & (population.doubt[rival] > population.doubt[photo]), rival, photo)
    routed = population.routed[photo]
    ahead = np.where(random.random(week.jobs) < RANDOM_FIRST, MOST_URGENT, population.urgency[photo])
    # Reviews that expire are the least urgent all week long. Those that wait are the end of the queue.
    rank = -ahead if week.expired else arrival - ahead
    rank = rank + random.normal(0, 1e-9, week.jobs)
    reviewed = routed & (rank <= np.quantile(rank[routed], week.reviewed))
    final = ~routed | reviewed | week.expired
    corrected = reviewed & (random.random(week.jobs) >= week.waved_through)
    probability, draw = np.where(late, *week.rates[::-1]), random.random(week.jobs)
    # Audits go by their draw, and an old one has had more chances.
    audited = final & (draw / probability < week.audited ** (0.5 + arrival / week.hours))

    def drawn(job):
        model, perfect = population.model[photo[job]], population.perfect[photo[job]]
        by_reviewer = (model if corrected[job] else _approved(model)) if reviewed[job] else None
        scores = (model, perfect if corrected[job] else model) if audited[job] else (by_reviewer, None)
        return Drawn(
            probability[job],
            arrival[job],
            routed[job],
            population.urgency[photo[job]],
            final[job],
            reviewed[job],
            *scores,
        )

    truths = (population.truth(photo, False), population.truth(photo[final], corrected[final]))
    sample = Sample(list(map(drawn, np.flatnonzero(draw < probability))))
    return sample, *truths, population.truth(photo[reviewed], False)


def _approved(scored):
    return [(label, tp + fp, 0, 0) for label, tp, fp, _ in scored]


def judge_estimates(population, week, runs, seed=0):
    """For the model and as delivered: each measure's mean truth, bias and coverage. Also the reviewed-only bias."""
    random, rows = np.random.default_rng(seed), {"model": [], "delivered": []}
    naive = []
    for _ in range(runs):
        sample, *truths, reviewed_only = run_week(population, week, random)
        naive.append(reviewed_only - truths[0])
        for side, truth in zip(rows, truths, strict=True):
            accuracy = getattr(Graded, side)(sample).overall()
            if accuracy.wrong_images.reason:
                continue
            value, low, high = np.array([(e.value, *e.interval) for e in map(accuracy.__getattribute__, MEASURES)]).T
            rows[side].append([truth, value - truth, (low <= truth) & (truth <= high)])
    summary = {
        side: dict(zip(("truth", "bias", "coverage"), np.mean(each, axis=0), strict=True))
        for side, each in rows.items()
    }
    undefined = sum(runs - len(each) for each in rows.values())
    return summary | {"undefined": undefined, "reviewed_only": {"bias": np.mean(naive, axis=0)}}


def certify(doubt, wrong, target):
    everything = np.ones(len(doubt), bool)
    audits = certification.Audits(doubt, everything, wrong, ~everything)
    return certification.cheapest(certification.options(audits, target, certification.level_for(1))[1])


def judge_certificates(population, target, audits, runs, seed=0):
    """For each run that certifies, the true share accepted and the true share wrong among those."""
    random, outcomes = np.random.default_rng(seed), []
    for _ in range(runs):
        photo = random.integers(len(population), size=audits)
        if best := certify(population.doubt[photo], population.wrong[photo], target):
            accepted = population.doubt <= (np.inf if best.max_doubt is None else best.max_doubt)
            outcomes.append((accepted.mean(), population.wrong[accepted].mean()))
    return np.array(outcomes).reshape(-1, 2).T


def alarms(photos, watch=None):
    """Each alarm that a stream raises, with the number of photos seen by then."""
    watch = watch or drift.Watch()
    ends = range(drift.STEP, len(photos) + 1, drift.STEP)
    return [(end, alarm) for end in ends if (alarm := watch.check(photos[end - drift.STEP : end]))]


def stream(looks, random, per_day=1000):
    """Photos from rows of brightness, sharpness, labels, count and mean score."""
    ids = random.integers(16**12, size=len(looks))
    return [drift.Photo(f"{ids[n]:012x}", n * 86_400 / per_day, *look) for n, look in enumerate(looks)]


def fixed_camera(count, random, per_day=1000, daylight=0.25):
    """Rows for `stream`: a belt that always looks alike, under light that follows the day and the weather."""
    day = np.arange(count) / per_day + random.random()
    weather = np.interp(day, np.arange(day[-1] + 2), random.normal(0, 0.04, len(np.arange(day[-1] + 2))))
    light = 0.45 * (1 + daylight * np.sin(2 * np.pi * day) + weather) + random.normal(0, 0.002, count)
    sharpness = 0.4 + 0.05 * (light - 0.45) + random.normal(0, 0.002, count)
    scores = 0.9 + 0.05 * (light - 0.45) + random.normal(0, 0.005, count)
    counts = 6 - (random.random(count) < 0.02)
    return [(b, s, ["can"], n, c) for b, s, n, c in zip(light, sharpness, counts, scores, strict=True)]
