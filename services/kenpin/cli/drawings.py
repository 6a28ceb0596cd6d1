"""The folder that `kenpin detect --draw` fills."""

import hashlib
import os
from itertools import count
from pathlib import Path

from kenpin.cli.photos import Search
from kenpin.errors import KenpinError

# A JPEG comment says that a file is a drawing, and of which photo. Nothing without one is ever replaced.
_MARK = b"Kenpin drawing of "
_COMMENT, _JFIF_HEADER_BYTES = b"\xff\xfe", 20


class Drawings:
    """Drawings lie in the same subfolders as their photos do."""

    def __init__(self, folder: Path, search: Search) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise KenpinError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        self._folder = folder
        self._search = search
        self._inputs = {os.path.realpath(photo) for photo in search.photos}

    def save(self, photo: Path, jpeg: bytes) -> Path:
        """Under the photo's name, numbered if any file but an earlier drawing of the same photo has that name."""
        comment = _MARK + hashlib.sha256(os.fsencode(os.path.realpath(photo))).hexdigest()[:32].encode()
        wanted = self._folder / self._search.relative(photo)
        wanted.parent.mkdir(parents=True, exist_ok=True)
        names = (wanted.with_name(f"{wanted.stem}{f'-{n}' if n > 1 else ''}.jpg") for n in count(1))
        target = next(name for name in names if not os.path.lexists(name) or self._is_replaceable(name, comment))
        segment = _COMMENT + (len(comment) + 2).to_bytes(2) + comment
        target.write_bytes(jpeg[:_JFIF_HEADER_BYTES] + segment + jpeg[_JFIF_HEADER_BYTES:])
        return target

    def _is_replaceable(self, file: Path, comment: bytes) -> bool:
        return _comment_of(file).startswith(comment) and os.path.realpath(file) not in self._inputs


def is_drawing(file: Path) -> bool:
    return _comment_of(file).startswith(_MARK)


def _comment_of(file: Path) -> bytes:
    try:
        with file.open("rb", buffering=0) as stream:
            return stream.read(128)[_JFIF_HEADER_BYTES + len(_COMMENT) + 2 :]
    except OSError:
        return b""
