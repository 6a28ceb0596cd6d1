"""What `kenpin train` says."""

import shlex
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text
from tqdm import tqdm

from kenpin.cli.terminal import as_text, harmless
from kenpin.reports.text import counted, decimal, percent, with_interval
from kenpin.reports.training import Findings, Trained

_SECONDS_BETWEEN_LOG_LINES = 15


class Stages(AbstractContextManager["Stages"]):
    """Progress on standard error: a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        self._stage, self._first, self._began, self._told = "", 0, 0.0, 0.0
        self._on_terminal, self._shown = sys.stderr.isatty(), False

    def __exit__(self, *_: object) -> None:
        self._clear()

    def __call__(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._first, self._began = stage, done or 0, now
        elif now - self._told < (0.2 if self._on_terminal else _SECONDS_BETWEEN_LOG_LINES):
            return
        self._told, line = now, stage
        if done is not None and total:
            layout = "{desc}: {n}/{total}" + (" |{bar:24}|" if self._on_terminal else "")
            layout += ", {remaining} left" if done > self._first else ""
            line = tqdm.format_meter(
                done, total, now - self._began, None, stage, bar_format=layout, initial=self._first
            )
        self._clear()
        sys.stderr.write(line if self._on_terminal else f"{line}\n")
        sys.stderr.flush()
        self._shown = self._on_terminal

    def note(self, text: str) -> None:
        self._clear()
        sys.stderr.write(f"{harmless(text)}\n")

    def _clear(self) -> None:
        if self._shown:
            sys.stderr.write("\r\x1b[K")
            self._shown = False


def say_findings(findings: Findings, stages: Stages) -> None:
    recipe = findings.recipe
    stages.note(
        f"{counted(findings.training_photos, 'photo')} to learn {counted(len(findings.labels), 'label')} from, and "
        f"{findings.validation_photos:,} for validation; {counted(findings.near_duplicates, 'near-duplicate')}. "
        f"{counted(recipe.epochs, 'epoch')} at {recipe.image_size} pixels on the {recipe.device.upper()}."
    )
    for warning in findings.warnings():
        stages.note(f"Note: {warning}")


def say_result(trained: Trained, out: Path, test: Path | None) -> None:
    scores, check = trained.validation, trained.export_check
    table = Table("Label", "Precision", "Recall", "AP", box=None, pad_edge=False)
    for label, row in [*trained.labels.items(), ("Overall", scores)]:
        cells = harmless(label), with_interval(row.precision), with_interval(row.recall), decimal(row.ap)
        table.add_row(*map(Text, cells))
    Console().print(table)
    typer.echo(f"AP50 {decimal(scores.ap50)} on {counted(scores.photos, 'validation photo')}, which chose the epoch.")
    typer.echo(f"Detections that the ONNX model and its weights share: {percent(check.shared.value)}")
    model = as_text(out / "model.onnx")
    typer.echo(
        f"Wrote {model}, with model.pt and report.html beside it. Measure it on photos that it never saw:", err=True
    )
    typer.echo(
        f"  {shlex.join(['kenpin', 'evaluate', as_text(test) if test else 'TEST_SET', '--model', model])}", err=True
    )
