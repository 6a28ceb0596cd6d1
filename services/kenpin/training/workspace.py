"""The folder in which one training keeps all that it needs to go on after a crash. Each file appears whole."""

from pathlib import Path


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.absolute()
        self.base = folder / "base.pt"
        self.data = folder / "data"  # a YOLO set of reduced photos
        self.validation = folder / "validation.jsonl"  # the truth for data/images/val
        self.thumbnails = folder / "thumbnails.npz"  # of the photos in `data`
        self.findings = folder / "findings.json"  # written once all of the above is there
        self.history = folder / "history.json"
        self.best = folder / "best.pt"
        self.last = folder / "last.pt"
        self.weights = folder / "weights.pt"  # written after the last epoch
        self.model = folder / "model.onnx"
