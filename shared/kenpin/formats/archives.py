"""Reading a zip that somebody else made, within limits and without trusting its names."""

import re
import shutil
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from kenpin.errors import KenpinError, LimitError
from kenpin.formats.names import path_parts

_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1
# Text with little in it packs very well, so the ratio is judged only past this size.
_SMALL_BYTES = 64 * 2**20


@dataclass(frozen=True)
class ArchiveLimits:
    entries: int = 500_000
    entry_bytes: int = 2 * 2**30
    total_bytes: int = 100 * 2**30
    ratio: int = 200


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def is_clutter(part: str) -> bool:
    """Whether a file or folder is one that systems leave behind."""
    return part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini")


class Archive:
    """The files of a zip. Opening it checks every entry, so a bad one is refused before any is used.

    `names` are sorted relative paths with forward slashes. Folders and clutter are not among them.
    """

    def __init__(self, source: Path | IO[bytes], name: str | None = None, limits: ArchiveLimits | None = None) -> None:
        self.name = name or (source.name if isinstance(source, Path) else "the zip")
        with self._readable():
            self._zip = zipfile.ZipFile(source)
        try:
            self._check_sizes(limits or ArchiveLimits())
            self._entries = self._list()
        except KenpinError:
            self._zip.close()
            raise
        self.names = sorted(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def size(self, name: str) -> int:
        """The unpacked size. No more than this is ever read, whatever the entry really holds."""
        return self._entries[name].file_size

    def read(self, name: str) -> bytes:
        with self._readable(), self._zip.open(self._entries[name]) as entry:
            return entry.read(self.size(name) + 1)

    def copy(self, name: str, target: IO[bytes]) -> None:
        with self._readable(), self._zip.open(self._entries[name]) as entry:
            shutil.copyfileobj(entry, target)

    def _check_sizes(self, limits: ArchiveLimits) -> None:
        entries = self._zip.infolist()
        if len(entries) > limits.entries:
            raise LimitError(f"{self.name} has {len(entries):,} entries; the limit is {limits.entries:,}.")
        for entry in entries:
            if entry.file_size > limits.entry_bytes:
                raise LimitError(
                    f"{self.name}: {_entry_name(entry)} unpacks to {entry.file_size:,} bytes; "
                    f"the limit for one file is {limits.entry_bytes:,}."
                )
        total = sum(entry.file_size for entry in entries)
        if total > limits.total_bytes:
            raise LimitError(f"{self.name} unpacks to {total:,} bytes; the limit is {limits.total_bytes:,}.")
        # The entries end where the directory starts. Their own word for their packed size may be false.
        if total > max(_SMALL_BYTES, limits.ratio * self._zip.start_dir):
            raise LimitError(f"{self.name} unpacks to more than {limits.ratio} times its size, which is the limit.")

    def _list(self) -> dict[str, zipfile.ZipInfo]:
        entries: dict[str, zipfile.ZipInfo] = {}
        for entry in self._zip.infolist():
            name = _entry_name(entry)
            parts = path_parts(name)
            if re.match("/|[A-Za-z]:", name) or ".." in name.split("/"):
                raise KenpinError(f"{self.name}: the entry {name!r} points outside the zip.")
            if not parts or name.endswith("/") or any(map(is_clutter, parts)):
                continue
            if entry.header_offset < 0:
                raise KenpinError(f"{self.name} is damaged: {name} is not where its directory says.")
            if stat.S_ISLNK(entry.external_attr >> 16):
                raise KenpinError(f"{self.name}: {name} is a link. Zip the file itself.")
            if entry.flag_bits & _ENCRYPTED_FLAG:
                raise KenpinError(f"{self.name} is protected by a password. Zip the files again without one.")
            # zipfile unpacks the other methods without a bound on memory.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise KenpinError(f"{self.name}: {name} is packed by an unusual method. Zip it again with Deflate.")
            if entries.setdefault("/".join(parts), entry) is not entry:
                raise KenpinError(f"{self.name} holds {name} twice.")
        return entries

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise KenpinError(f"{self.name} is damaged or is not a zip: {error}") from error


def _entry_name(entry: zipfile.ZipInfo) -> str:
    """A zip does not say how an unflagged name is encoded: macOS writes UTF-8, Japanese Windows code page 932."""
    name = entry.orig_filename
    if not entry.flag_bits & _UTF8_FLAG:
        for encoding in ("utf-8", "cp932"):
            with suppress(UnicodeDecodeError):
                name = entry.orig_filename.encode("cp437").decode(encoding)
                break
    return unicodedata.normalize("NFC", name).replace("\\", "/")
