"""Where a data set is written. It appears whole or not at all, and never over something else."""

import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from kenpin.errors import KenpinError
from kenpin.formats.names import is_photo

Put = Callable[[str, Iterable[bytes]], None]
# A name that ends so is not meant for a folder.
_NOT_WRITTEN = (".csv", ".tsv", ".txt", ".xlsx", ".xml", ".yaml", ".yml", ".gz", ".tar")


def is_single_file(out: Path | IO[bytes]) -> bool:
    return isinstance(out, Path) and out.suffix.lower() in (".json", ".jsonl")


@contextmanager
def open_output(out: Path | IO[bytes]) -> Iterator[Put]:
    """A function that stores one file: in a zip (a stream or *.zip), as the file itself (*.json), or in a folder."""
    if not isinstance(out, Path):
        with _zip(out) as put:
            yield put
        return
    try:
        if out.exists() and (any(out.iterdir()) if out.is_dir() else out.stat().st_size):
            raise KenpinError(f"{out} already exists. Choose another name, or remove it first.")
        if out.suffix.lower() in _NOT_WRITTEN and not out.is_dir():
            raise KenpinError(f"A data set is not written as {out.suffix}. Name a .json, .jsonl or .zip, or a folder.")
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".kenpin-", dir=out if out.is_dir() else out.parent) as scratch:
            draft = Path(scratch, "draft")
            if out.suffix.lower() == ".zip":
                with draft.open("wb") as file, _zip(file) as put:
                    yield put
            else:
                yield lambda name, pieces: _save(draft if is_single_file(out) else draft / name, pieces)
            if out.is_dir() and draft.is_dir():
                for child in draft.iterdir():
                    child.rename(out / child.name)
            else:
                draft.replace(out)
    except OSError as error:
        raise KenpinError(f"{out} cannot be written: {error}.") from error


def _save(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(pieces)


@contextmanager
def _zip(file: IO[bytes]) -> Iterator[Put]:
    with zipfile.ZipFile(file, "w") as archive:

        def put(name: str, pieces: Iterable[bytes]) -> None:
            entry = zipfile.ZipInfo(name, time.localtime()[:6])
            entry.compress_type = zipfile.ZIP_STORED if is_photo(name) else zipfile.ZIP_DEFLATED
            entry.external_attr = 0o644 << 16
            with archive.open(entry, "w") as target:
                target.writelines(pieces)

        yield put
