"""What a training is asked, what it finds before it starts, and what comes of it."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from kenpin.reports.text import counted
from kenpin.stats.estimate import Estimate
from kenpin.stats.names import some
from kenpin.stats.routing import Label

if TYPE_CHECKING:
    from markupsafe import Markup
    from matplotlib.axes import Axes

    from kenpin.stats.evaluation.study import Result

DEFAULT_BASE = "yolo11n.pt"
LICENCE = "AGPL-3.0"  # of Ultralytics, which counts a model trained with it as a derived work
NEEDS_EXTRA = "Training needs the train extra: run pip install '.[train]' in Kenpin's folder."
ENOUGH_OBJECTS, ENOUGH_PHOTOS = 50, 20  # of each label, for training


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    epochs: int | None = Field(None, ge=1, le=1000, description="Null: by the number of photos.")
    image_size: int | None = Field(
        None, ge=64, le=1920, multiple_of=32, description="The longer side. Null: by the size of the objects."
    )
    whole_network: bool | None = Field(None, description="Train the backbone too. Null: only on a GPU.")
    mirror: bool = Field(True, description="Also learn from mirrored photos. Turn it off if left and right matter.")
    labels: Annotated[list[Label], Field(max_length=5000)] | None = Field(
        None, description="Learn only these. Null: all that have an example."
    )
    annotator: Label | None = Field(None, description="Whose answers to learn from, where an image has several.")


class Recipe(BaseModel):
    epochs: int
    image_size: int
    batch: int
    whole_network: bool
    mirror: bool
    device: str = Field(examples=["cpu"])


class Base(BaseModel):
    name: str
    sha256: str
    labels: list[str]


class Examples(BaseModel):
    """Of one label."""

    objects: int = Field(description="To learn from.")
    photos: int = Field(description="That hold those objects.")
    validation_objects: int

    @property
    def too_few(self) -> bool:
        return self.objects < ENOUGH_OBJECTS or self.photos < ENOUGH_PHOTOS


class Leak(BaseModel):
    image: str
    test_image: str = Field(description="The test photo of which it is a copy.")


class Findings(BaseModel):
    """What is known before the first epoch."""

    sources: list[str]
    photos_sha256: str = Field(description="Of the photos that are used, whatever their names and order.")
    base: Base
    recipe: Recipe
    training_photos: int
    validation_photos: int
    near_duplicates: int = Field(description="Photos that repeat another, and were kept on its side of the split.")
    test_photos: int = Field(description="How many test photos were searched for.")
    leaks: list[Leak] = Field(description="Test photos and their near-duplicates, which were left out.")
    labels: dict[str, Examples]
    too_few: list[str] = Field(description=f"Labels with under {ENOUGH_OBJECTS} objects or {ENOUGH_PHOTOS} photos.")
    forgotten: list[str] = Field(description="Labels of the base or the live model that the new model will not know.")
    notices: list[str]

    def warnings(self) -> list[str]:
        leaks = some(f"{leak.image} (as {leak.test_image})" for leak in self.leaks)
        few = some((f"{label} ({self.labels[label].objects})" for label in self.too_few), 100)
        found = {
            f"Left out {counted(len(self.leaks), 'photo')} of a test set, or copies: {leaks}.": self.leaks,
            "There is no test set, so nothing was kept out for one.": not self.test_photos,
            f"Too few examples of {few}. Aim for {ENOUGH_OBJECTS} objects in {ENOUGH_PHOTOS} photos or more.": few,
            f"The new model will no longer know {counted(len(self.forgotten), 'label')}: "
            f"{some(self.forgotten, 100)}.": self.forgotten,
        }
        return [sentence for sentence, applies in found.items() if applies] + self.notices


class Epoch(BaseModel):
    training_loss: float
    validation_loss: float
    ap50: float
    ap: float


class LabelScores(BaseModel):
    precision: Estimate
    recall: Estimate
    ap: float | None


class Scores(LabelScores):
    """Of a model as it is served, at an IoU of 0.5."""

    photos: int
    confidence: float
    ap50: float | None

    @classmethod
    def of(cls, result: "Result") -> Self:
        overall, figures = result.scores.overall, result.boxes.figures
        return cls(
            photos=result.matching.images,
            confidence=result.scores.confidence,
            precision=overall.precision,
            recall=overall.recall,
            ap50=figures["ap50"],
            ap=figures["ap"],
        )


class ExportCheck(BaseModel):
    photos: int
    confidence: float
    detections: int = Field(description="Of both, added up.")
    shared: Estimate = Field(description="The share that the other has too.")
    score_change: float | None
    box_iou: float | None


class Trained(BaseModel):
    name: str
    sha256: str
    licence: str = LICENCE
    findings: Findings
    history: list[Epoch]
    validation: Scores = Field(description="These photos chose the best epoch, so they flatter the model a little.")
    labels: dict[str, LabelScores]
    export_check: ExportCheck

    @property
    def best_epoch(self) -> int:
        return max(range(len(self.history)), key=lambda index: (self.history[index].ap, index)) + 1

    def html(self) -> str:
        from kenpin.reports.frame import render

        curves = {
            "Validation AP": self._curves("AP", {"AP50": "ap50", "AP (IoU 0.5 to 0.95)": "ap"}),
            "Loss": self._curves("Loss", {"Training": "training_loss", "Validation": "validation_loss"}),
        }
        return render("training.html", trained=self, findings=self.findings, curves=curves, kenpin=version("kenpin"))

    def _curves(self, measure: str, lines: dict[str, str]) -> "Markup":
        from kenpin.reports.charts import chart
        from kenpin.reports.palette import MUTED

        def draw(axes: "Axes") -> None:
            for title, field in lines.items():
                values = [getattr(epoch, field) for epoch in self.history]
                axes.plot(range(1, len(values) + 1), values, marker=".", markersize=4, label=title)
            axes.axvline(self.best_epoch, color=MUTED, linewidth=0.8, linestyle=":", label="Epoch kept")
            axes.set(xlabel="Epoch", ylabel=measure, ylim=(0, 1.02 if measure == "AP" else None))
            axes.locator_params(axis="x", integer=True)
            axes.legend()

        return chart(draw, f"{measure} after each epoch")
