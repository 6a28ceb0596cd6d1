"""Checked downloads. The network libraries are imported late, because most runs download nothing."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kenpin.errors import KenpinError

CONNECT_SECONDS, SILENCE_SECONDS = 5, 30


class DownloadError(KenpinError):
    """The file could not be had from its source, or what came was not the file."""


@dataclass(frozen=True, slots=True)
class HubFile:
    repository: str
    revision: str
    name: str

    def __str__(self) -> str:
        return f"{self.repository} on Hugging Face"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def exclusively(target: Path) -> Iterator[Path]:
    """An empty folder beside `target`, held by one process at a time, in which to prepare it."""
    from filelock import FileLock

    scratch = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            shutil.rmtree(scratch, ignore_errors=True)  # left by a process that was killed
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch)
    except OSError as error:
        raise KenpinError(f"Cannot write {target}: {error}. KENPIN_MODELS_DIR chooses another folder.") from error


def download(name: str, source: str | HubFile, sha256: str, folder: Path) -> Path:
    """The file from `source`, inside `folder`."""
    sys.stderr.write(f"Downloading {name} from {_without_password(source)}\n")
    path = _from_hub(name, source, folder) if isinstance(source, HubFile) else _from_url(name, source, folder)
    if (found := sha256_of(path)) != sha256:
        raise DownloadError(f"Could not download {name}: expected SHA-256 {sha256}, but what came has {found}.")
    return path


def _without_password(source: str | HubFile) -> str:
    scheme, separator, rest = str(source).partition("://")
    return scheme + separator + rest.rpartition("@")[2]


def _from_url(name: str, url: str, folder: Path) -> Path:
    import httpx
    from tqdm import tqdm

    path, timeout = folder / "download", httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=timeout) as response:
            if not response.is_success:
                raise DownloadError(f"Could not download {name}: the server answered {response.status_code}.")
            size = int(response.headers.get("content-length", 0))
            with path.open("wb") as file, tqdm(desc=name, total=size, unit="B", unit_scale=True) as progress:
                for chunk in response.iter_bytes():
                    progress.update(file.write(chunk))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DownloadError(f"Could not download {name}: {error}") from error
    return path


def _from_hub(name: str, file: HubFile, folder: Path) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(file.repository, file.name, revision=file.revision, local_dir=folder))
    except Exception as error:  # the client lets through the errors of several transports
        raise DownloadError(f"Could not download {name}: {error}") from error
