"""The work of `kenpin models optimize` and `export`: make a build, compare it with its source, and report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from rich.console import Console
from rich.progress import track
from rich.table import Table

from kenpin.cli.drawings import is_drawing
from kenpin.cli.models.accuracy import Accuracy, Truth
from kenpin.cli.photos import find_photos
from kenpin.cli.terminal import as_text, harmless, plural
from kenpin.errors import KenpinError
from kenpin.stats.estimate import Estimate
from kenpin.training.export import export_onnx
from kenpin.training.reference import sample_photos, try_weights
from kenpin.vision.cache import write_whole
from kenpin.vision.comparison import Difference, Trial, difference, try_builds
from kenpin.vision.detector import Detector
from kenpin.vision.images import decode
from kenpin.vision.optimisation import MOST_FOR_JUDGING, int8_build, objections, split_photos


def optimize(
    model: Path,
    images: Path,
    out: Path,
    truth_file: Path | None,
    labels: Sequence[str] | None,
    max_change: float,
    max_loss: float,
) -> None:
    confidence = Detector(model, labels=labels).build.confidence
    photos = _photos_in(images)
    truth = Truth(truth_file, images, photos) if truth_file else None
    split = split_photos(photos, truth.photos if truth else None, _is_readable)
    content = int8_build(model, _tracked(split.calibration, "Calibrating"), labels)
    with TemporaryDirectory(prefix="kenpin-") as scratch:
        (candidate := Path(scratch, "int8.onnx")).write_bytes(content)
        before, after = try_builds([model, candidate], _tracked(split.judging, "Comparing"), labels)

    change = difference(before, after, confidence)
    scores = truth.accuracy([before, after], confidence) if truth else []
    typer.echo(f"Calibrated on {plural(len(split.calibration), 'photo')} and compared on {len(split.judging)} others.")
    _report(before, after, change, scores, confidence)
    loss = 100 * (scores[0].mean_ap - scores[1].mean_ap) if scores else None
    if reasons := objections(before, after, change, loss, max_change=max_change, max_loss=max_loss):
        raise KenpinError("\n".join(["The INT8 build is refused, and nothing was written.", *reasons]))
    _save(out, content)


def export(weights: Path, images: Path | None, out: Path, truth_file: Path | None) -> None:
    photos = _photos_in(images) if images else sample_photos()
    truth = Truth(truth_file, images, photos) if truth_file and images else None
    photos = list(filter(_is_readable, (truth.photos if truth else photos)[:MOST_FOR_JUDGING]))
    exported = export_onnx(weights)
    confidence = Detector(exported).build.confidence
    if photos:
        before, (after,) = try_weights(weights, photos), try_builds([exported], _tracked(photos, "Comparing"))
        scores = truth.accuracy([before, after], confidence) if truth else []
        typer.echo(f"Compared on {plural(len(photos), 'photo' if images else 'sample photo')}.")
        _report(before, after, difference(before, after, confidence), scores, confidence)
    _save(out, exported.read_bytes())


def _photos_in(folder: Path) -> list[Path]:
    search = find_photos([folder], is_drawing)
    if not search.photos:
        causes = [failed.reason for failed in search.unreadable]
        raise KenpinError(" ".join([f"No photos were found in {as_text(folder)}.", *causes]))
    return search.photos


def _is_readable(photo: Path) -> bool:
    try:
        decode(photo.read_bytes(), 1)
    except (KenpinError, OSError) as error:
        typer.echo(harmless(f"Passed over {as_text(photo)}: {error}"), err=True)
        return False
    return True


def _tracked(photos: list[Path], what: str) -> Iterable[Path]:
    console = Console(stderr=True)
    if not console.is_terminal:
        console.print(f"{what} on {plural(len(photos), 'photo')}.")
    return track(photos, what, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal)


def _report(before: Trial, after: Trial, change: Difference, scores: Sequence[Accuracy], confidence: float) -> None:
    trials = (before, after)
    table = Table("", "Before", "After", box=None, pad_edge=False)
    table.add_row("Runs as", *(trial.runs_as for trial in trials))
    table.add_row("Size", *(f"{trial.size / 1e6:.1f} MB" for trial in trials))
    table.add_row("Time per photo, one core", *(f"{trial.seconds * 1000:.1f} ms" for trial in trials))
    counts = (sum(len(found.above(confidence)) for _, found in trial.found) for trial in trials)
    table.add_row(f"Detections at {confidence:g}", *map(str, counts))
    if scores:
        table.add_row("Precision", *(_share(score.precision) for score in scores))
        table.add_row("Recall", *(_share(score.recall) for score in scores))
        table.add_row("mAP", *(f"{score.mean_ap * 100:.1f}" for score in scores))
    Console().print("", table, "")
    typer.echo(f"Detections that both builds have: {_share(change.shared)}")
    typer.echo(f"Photos with the same counts: {_share(change.same_counts)}")
    if change.score_change is not None:
        typer.echo(
            f"On average a score moves by {change.score_change:.3f} and boxes have an IoU of {change.box_iou:.3f}."
        )
    typer.echo("Ranges are 95% intervals.")


def _share(estimate: Estimate) -> str:
    if estimate.value is None:
        return f"undefined: {estimate.reason}"
    limits = " ({:.1%} to {:.1%})".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.1%}{limits}"


def _save(out: Path, content: bytes) -> None:
    try:
        write_whole(out, content)
    except OSError as error:
        raise KenpinError(f"{out} cannot be written: {error.strerror}.") from error
    typer.echo(f"Wrote {out}.", err=True)
