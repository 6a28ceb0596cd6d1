"""What a model family provides: how to prepare pixels for its graph, and how to read the outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import onnx

from kenpin.shapes.arrays import Floats, Ints
from kenpin.vision.engines.base import InputShape
from kenpin.vision.engines.base import Run as Run
from kenpin.vision.images import Pixels
from kenpin.vision.signature import Signature


@dataclass(frozen=True, slots=True, eq=False)
class Found:
    """A family's answer. Boxes are `[x1, y1, x2, y2]` in the pixels that it was given, in any order and unclipped."""

    boxes: Floats
    classes: Ints  # index into the family's `labels`
    scores: Floats
    # Set when a cap was reached: objects that score this or less may be missing.
    cap_score: float | None = None


class Family(ABC):
    name: ClassVar[str]
    confidence: ClassVar[float]
    review_below: ClassVar[float]

    labels: tuple[str, ...]
    # The longest side that the model ever sees, so that a large photo can be decoded at reduced scale.
    longest_side: int
    # After `adapt`: every shape that the one input will have, if they are few and boxes are decoded outside the graph.
    shapes: Sequence[InputShape] = ()

    @classmethod
    @abstractmethod
    def recognises(cls, signature: Signature) -> bool: ...

    @abstractmethod
    def __init__(self, signature: Signature, labels: Sequence[str] | None) -> None:
        """`labels` are the user's, and replace the file's own. Raises ModelError for a model that cannot be used."""

    def adapt(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """The graph that the engine is to run."""
        return model

    @abstractmethod
    def find(self, run: Run, pixels: Pixels, floor: float) -> Found:
        """The objects in upright RGB pixels that score at least `floor`, each once and with one label."""
