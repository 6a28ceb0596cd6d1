import numpy as np

from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.detections import Detections


def answered(image, *labels):
    records = [{"label": label, "confidence": 0.5, "box": [0, 0, 1, n + 1]} for n, label in enumerate(labels)]
    return Answer(image), Detections.from_records(records)


def test_detections_become_answers_and_an_empty_one_is_kept():
    found = Annotations.from_detections([answered("a", "lime", "kiwi"), answered("b"), answered("c", "kiwi")])
    assert [rows.tolist() for rows in found.rows_by_answer()] == [[0, 1], [], [2]]
    assert [found.label_names[label] for label in found.label] == ["lime", "kiwi", "kiwi"]
    assert found.scores.tolist() == [0.5] * 3


def test_joined_sets_share_labels_by_name():
    first = Annotations.from_detections([answered("a", "lime", "kiwi"), answered("b")])
    joined = Annotations.concatenate([first, Annotations.from_detections([answered("c", "kiwi", "fig")])])
    assert joined.label_names == ("lime", "kiwi", "fig")
    assert joined.label.tolist() == [0, 1, 1, 2]
    assert [joined.answers[index].image for index in joined.answer] == ["a", "a", "c", "c"]


def test_nothing_joins_to_an_empty_set():
    empty = Annotations.concatenate([])
    assert (empty.answers, empty.boxes.shape, empty.rows_by_answer()) == ((), (0, 4), [])
    assert len(empty.select(np.zeros(0, bool))) == 0
