"""The models that Kenpin knows by name, and which one it takes when none is named."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from kenpin.errors import KenpinError, NotFoundError
from kenpin.vision.cache import write_whole
from kenpin.vision.download import DownloadError, HubFile, download, exclusively, sha256_of


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    summary: str
    licence: str
    published_as: str  # the name of the published file, in a mirror too
    source: str | HubFile
    sha256: str  # of the published file

    @property
    def assembled(self) -> bool:
        """Whether the published file holds only weights, around which Kenpin builds the graph."""
        return self.published_as.endswith(".safetensors")

    @property
    def path(self) -> Path:
        """Where the model lies once it is fetched."""
        return models_dir() / (f"{self.name}.onnx" if self.assembled else self.published_as)


CATALOGUE = {
    entry.name: entry
    for entry in (
        Entry(
            "yolo11n",
            "Ultralytics YOLO11 nano: fast, and the default",
            "AGPL-3.0",
            "yolo11n.onnx",
            "https://github.com/ultralytics/assets/releases/download/v8.3.0/yolo11n.onnx",
            "634279b40c07c6391472c51ad45b81ebc48706a9a1fe72dd3396322acd0c053b",
        ),
        Entry(
            "yolo11n.pt",
            "The same model as PyTorch weights: the base for training",
            "AGPL-3.0",
            "yolo11n.pt",
            "https://github.com/ultralytics/assets/releases/download/v8.3.0/yolo11n.pt",
            "0ebbc80d4a7680d14987a577cd21342b65ecfd94632bd9a8da63ae6417644ee1",
        ),
        Entry(
            "yolox-nano",
            "Megvii YOLOX-Nano: the fastest, and less accurate",
            "Apache-2.0",
            "yolox_nano.onnx",
            "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
            "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
        ),
        Entry(
            "detr-resnet-50",
            "Meta DETR: slow, and needs only Hugging Face",
            "Apache-2.0",
            "detr-resnet-50.safetensors",
            HubFile("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", "model.safetensors"),
            "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
        ),
    )
}
PREFERRED, FALLBACK = "yolo11n", "detr-resnet-50"


def models_dir() -> Path:
    return Path(_setting("MODELS_DIR") or user_data_path("kenpin") / "models").expanduser().absolute()


def resolve(model: str | None) -> Path:
    """The file of a path or a catalogue name, or with None that of this machine's default model."""
    if model is None:
        return fetch(recorded_default() or _choose_default())
    path = Path(model).expanduser()
    try:
        if path.is_file():
            return path.absolute()
    except OSError as error:
        raise KenpinError(f"Cannot open the model {model}: {error.strerror}.") from error
    if model in CATALOGUE:
        return fetch(model)
    raise NotFoundError(f"The model {model!r} is neither a file nor one of {', '.join(CATALOGUE)}.")


def fetch(name: str) -> Path:
    """The file of a catalogue model, downloaded and checked if it is not here yet."""
    if name not in CATALOGUE:
        raise NotFoundError(f"The catalogue has no model {name!r}, only {', '.join(CATALOGUE)}.")
    entry = CATALOGUE[name]
    if not _is_ready(entry):
        with exclusively(entry.path) as scratch:
            if not _is_ready(entry):
                _obtain(entry, scratch).replace(entry.path)
    return entry.path


def recorded_default() -> str | None:
    """The name that the first run chose, if there has been one."""
    return _record().read_text("utf-8-sig").strip() if _record().exists() else None


def _choose_default() -> str:
    with exclusively(_record()):
        if name := recorded_default():
            return name
        try:
            fetch(name := PREFERRED)
        except DownloadError as error:
            sys.stderr.write(f"{error}\nTaking {FALLBACK} as the default model instead.\n")
            fetch(name := FALLBACK)
        write_whole(_record(), f"{name}\n".encode())
    sys.stderr.write(f"The default model is now {name}. It stays so until you edit or delete {_record()}.\n")
    return name


def _is_ready(entry: Entry) -> bool:
    return entry.path.is_file() and (entry.assembled or sha256_of(entry.path) == entry.sha256)


def _obtain(entry: Entry, scratch: Path) -> Path:
    published = models_dir() / entry.published_as
    if not published.is_file():
        mirror = _setting("MODEL_MIRROR")
        source = f"{mirror.rstrip('/')}/{entry.published_as}" if mirror else entry.source
        published = download(entry.name, source, entry.sha256, scratch)
    elif sha256_of(published) != entry.sha256:
        raise KenpinError(
            f"{published} is not the published {entry.name}: its SHA-256 differs. "
            "Delete it to download the model again, or give its path as the model to use it as it is."
        )
    if not entry.assembled:
        return published
    from kenpin.vision.detr.assemble import assemble

    sys.stderr.write(f"Preparing {entry.name}. This happens once.\n")
    assemble(published, scratch / "model.onnx")
    return scratch / "model.onnx"


def _record() -> Path:
    return models_dir() / "default.txt"


def _setting(name: str) -> str | None:
    return os.environ.get(f"KENPIN_{name}")
