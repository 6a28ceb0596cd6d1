"""A backup's folder: its parts, the list of their hashes, and the manifest that vouches for the list."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from kenpin.errors import KenpinError
from kenpin.vision.download import sha256_of

FORMAT = 1
MANIFEST, CHECKSUMS = "manifest.json", "SHA256SUMS"
FILES = "files/"

# No part of a path starts with a dot, so none leads out of its folder.
_LINE = re.compile(r"([0-9a-f]{64})  ((?:tables|files)(?:/[^./][^/]*)+)\n")
_THREADS, _AT_ONCE = 8, 256

Item = TypeVar("Item")
Done = TypeVar("Done")
Progress = Callable[[str, int, int], None]  # the stage, how much is done, and of how much


class Manifest(msgspec.Struct):
    format: int
    kenpin: str
    schema_revision: str
    created_at: datetime
    rows: dict[str, int]
    files: int
    bytes: int
    checksums_sha256: str


class _Header(msgspec.Struct):
    format: int


def table_part(name: str) -> str:
    return f"tables/{name}.msgpack"


def create(path: Path) -> BinaryIO:
    """A new file that only its owner can read, in folders of the same kind."""
    make_folder(path.parent)
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)


def in_threads(work: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Done]:
    """In order, and taking only a few items ahead."""
    remaining = iter(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        while some := list(islice(remaining, _AT_ONCE)):
            yield from pool.map(work, some)


def parts(folder: Path) -> Iterator[tuple[str, str]]:
    """The hash and the path of each table and file."""
    with (folder / CHECKSUMS).open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            if not (found := _LINE.fullmatch(line)):
                raise _damaged(f"line {number:,} of {CHECKSUMS} names no part of a backup")
            yield found[1], found[2]


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise KenpinError(f"{folder} has no {MANIFEST}: it is not a backup's folder, or the backup was not finished.")
    text = (folder / MANIFEST).read_bytes()
    try:
        if (written_as := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise KenpinError(f"The backup was written by a newer Kenpin, in format {written_as}. Upgrade this one.")
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged(f"{MANIFEST} cannot be read ({error})") from error


def verify(folder: Path, manifest: Manifest, progress: Progress) -> None:
    def check(part: tuple[str, str]) -> None:
        sha256, path = part
        if not (folder / path).is_file():
            raise _damaged(f"{path} is missing")
        if sha256_of(folder / path) != sha256:
            raise _damaged(f"{path} has changed")

    check((manifest.checksums_sha256, CHECKSUMS))
    for done, _ in enumerate(in_threads(check, parts(folder)), 1):
        progress("Checking", done, len(manifest.rows) + manifest.files)


def _damaged(how: str) -> KenpinError:
    return KenpinError(f"The backup is damaged: {how}.")
