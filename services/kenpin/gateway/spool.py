"""Receiving thousands of files in one request.

Starlette keeps each small file in memory and holds each large one open. Here all go into one temporary file.
"""

import hashlib
import io
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from kenpin.errors import KenpinError, LimitError

_FIELDS, _FIELD_BYTES, _HEADER_BYTES = 20, 10_000, 10_000


@dataclass
class Part:
    start: int
    headers: bytes = b""
    name: str = ""
    filename: str | None = None
    size: int = 0
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)


class Spool:
    def __init__(self, file: IO[bytes], most_files: int) -> None:
        self._file, self._most_files = file, most_files
        self._part = Part(0)
        self.files: list[Part] = []
        self.fields: dict[str, str] = {}
        self.is_complete = False

    def open(self, part: Part) -> IO[bytes]:
        return io.BufferedReader(_Window(self._file, part))

    def read(self, part: Part) -> bytes:
        self._file.seek(part.start)
        return self._file.read(part.size)

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._add_to_headers(data[start:end].lower()),
                "on_header_value": lambda data, start, end: self._add_to_headers(data[start:end]),
                "on_header_end": lambda: self._add_to_headers(b"\n"),
                "on_headers_finished": self._read_headers,
                "on_part_data": lambda data, start, end: self._add_to_content(memoryview(data)[start:end]),
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _add_to_headers(self, text: bytes) -> None:
        self._part.headers += text
        if len(self._part.headers) > _HEADER_BYTES:
            raise LimitError(f"The headers of a part have more than {_HEADER_BYTES:,} bytes, which is the limit.")

    def _read_headers(self) -> None:
        for line in self._part.headers.split(b"\n"):
            if line.startswith(b"content-disposition"):
                _, options = parse_options_header(line.removeprefix(b"content-disposition"))
                texts = {name: value.decode(errors="replace") for name, value in options.items()}
                self._part.name, self._part.filename = texts.get(b"name", ""), texts.get(b"filename")
        self._part.headers = b""

    def _add_to_content(self, content: memoryview) -> None:
        self._file.write(content)
        self._part.digest.update(content)
        self._part.size += len(content)

    def _end_part(self) -> None:
        part, self._part = self._part, Part(self._part.start + self._part.size)
        if part.filename is None:
            if part.size > _FIELD_BYTES or len(self.fields) >= _FIELDS:
                raise KenpinError(f"'{part.name[:50]}' is not sent as a file, and is too much for a field.")
            self.fields[part.name] = self.read(part).decode(errors="replace")
        elif part.filename or part.size:  # A browser sends a file field that was left empty without either.
            self.files.append(part)
        if len(self.files) > self._most_files:
            raise LimitError(f"One call can carry {self._most_files:,} files. Add the others to an open batch.")

    def _end(self) -> None:
        self.is_complete = True


@asynccontextmanager
async def spooled(request: Request, folder: Path, most_files: int) -> AsyncIterator[Spool]:
    """The request's form. The folder is on a real disk, which /tmp may not be."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise KenpinError("Send the files as multipart/form-data, as `curl -F files=@photos.zip` does.")
    with tempfile.TemporaryFile(dir=folder) as file:
        spool = Spool(file, most_files)
        try:
            parser = spool.parser(options[b"boundary"])
            async for chunk in request.stream():
                await run_in_threadpool(parser.write, chunk)
        except FormParserError as error:
            raise KenpinError(f"The form is malformed: {error}") from error
        if not spool.is_complete:
            raise KenpinError("The form breaks off before its end.")
        yield spool


class _Window(io.RawIOBase):
    """One part of the spool, as a file."""

    def __init__(self, file: IO[bytes], part: Part) -> None:
        self._file, self._part, self._position = file, part, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._part.size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._part.size:
            return 0
        self._file.seek(self._part.start + self._position)
        content = self._file.read(min(len(buffer), self._part.size - self._position))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
