"""The accuracy of builds on those of the user's photos that have labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kenpin import formats
from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Annotations
from kenpin.stats.estimate import Estimate
from kenpin.stats.evaluation.study import Settings, evaluate
from kenpin.vision.comparison import Trial


@dataclass(frozen=True, slots=True)
class Accuracy:
    precision: Estimate
    recall: Estimate
    mean_ap: float


class Truth:
    def __init__(self, path: Path, images: Path, photos: Sequence[Path]) -> None:
        self._objects = formats.read(path, images=images, outlines=False)
        given = {photo.resolve(): photo for photo in photos}
        with formats.open_images(path, images) as find:
            # Each answer's photo, or None where it is not among those given.
            self._located = [(found := find(answer)) and given.get(found.resolve()) for answer in self._objects.answers]
        self.photos = list(dict.fromkeys(filter(None, self._located)))
        if not self.photos:
            raise KenpinError(f"{path} labels none of the photos in {images}.")

    def accuracy(self, trials: Sequence[Trial], confidence: float) -> list[Accuracy]:
        return [self._accuracy(trial, confidence) for trial in trials]

    def _accuracy(self, trial: Trial, confidence: float) -> Accuracy:
        tried = {Path(answer.image): (answer, found) for answer, found in trial.found}
        pairs = [(place, tried[photo]) for place, photo in enumerate(self._located) if photo and photo in tried]
        places = [place for place, _ in pairs]
        truth = self._objects.select(np.isin(self._objects.answer, places))
        answers = tuple(truth.answers[place] for place in places)
        truth = replace(truth, answers=answers, answer=np.searchsorted(places, truth.answer))
        detections = Annotations.from_detections(
            (replace(seen, image=answer.image, image_id=answer.image_id), found)
            for answer, (_, (seen, found)) in zip(answers, pairs, strict=True)
        )
        truth, detections = formats.share_sizes(truth, detections)
        result = evaluate(truth, detections, Settings(confidence)).result
        if (mean_ap := result.boxes.figures["ap"]) is None:
            raise KenpinError(f"Accuracy cannot be measured on the compared photos: {result.boxes.undefined['ap']}.")
        return Accuracy(result.scores.overall.precision, result.scores.overall.recall, mean_ap)
