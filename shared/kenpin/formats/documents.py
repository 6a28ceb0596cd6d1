"""One annotation file: its bytes within the size limit, as text or as JSON records."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec import Raw

from kenpin.errors import KenpinError, LimitError
from kenpin.formats.trees import Tree

MAX_FILE_BYTES = 2 * 2**30

T = TypeVar("T")
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity)')


class Document:
    def __init__(self, tree: Tree, name: str) -> None:
        self.name = name
        if (size := tree.size(name)) > MAX_FILE_BYTES:
            raise LimitError(f"{name} has {size:,} bytes; the limit for one annotation file is {MAX_FILE_BYTES:,}.")
        self.data = tree.read(name)

    def error(self, problem: str, where: str = "") -> KenpinError:
        return KenpinError(f"{self.at(where)}: {problem}")

    def at(self, where: str) -> str:
        return f"{self.name}, {where}" if where else self.name

    @cached_property
    def text(self) -> str:
        try:
            return self.data.decode(json.detect_encoding(self.data))
        except UnicodeDecodeError as error:
            raise self._not_unicode() from error

    @cached_property
    def records(self) -> list[Raw]:
        """The items of a JSON list, the lines of JSON Lines, or the one object, each still to be decoded."""
        plain = json.detect_encoding(self.data).startswith("utf-8")
        data = self.data.removeprefix(codecs.BOM_UTF8) if plain else self.text.encode()
        with self._decoding():
            try:
                return _split(data)
            except msgspec.DecodeError:
                # Python writes NaN, which JSON forbids. In quotes it decodes, and its record can be named.
                data = _STRING_OR_NAN.sub(lambda found: b'"%s"' % found[1] if found[1] else found[0], data)
            try:
                return _split(data)
            except msgspec.DecodeError as error:
                byte = re.search(r" \(byte (\d+)\)", str(error))
                line = data.count(b"\n", 0, int(byte[1]) if byte else len(data.rstrip())) + 1
                raise self.error(f"not valid JSON: {str(error).split(' (byte')[0]}.", f"line {line}") from error

    def decode(self, raw: Raw, kind: type[T], where: str = "") -> T:
        with self._decoding(where):
            return msgspec.json.decode(raw, type=kind, strict=False)

    def batches(self, kind: type[T], size: int) -> Iterator[list[T]]:
        """The records, decoded a few at a time so that they never all exist as Python objects."""
        decode = msgspec.json.Decoder(kind, strict=False).decode
        for start in range(0, len(self.records), size):
            raws = self.records[start : start + size]
            try:
                batch = list(map(decode, raws))
            except (ValueError, msgspec.DecodeError, RecursionError):
                batch = [self.decode(raw, kind, f"record {start + n}") for n, raw in enumerate(raws, 1)]
            yield batch

    @contextmanager
    def _decoding(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except RecursionError as error:
            raise LimitError(f"{self.name} is nested too deeply to be an annotation file.") from error
        except UnicodeDecodeError as error:
            raise self._not_unicode() from error
        except msgspec.DecodeError as error:
            raise self.error(f"{error}.", where) from error

    def _not_unicode(self) -> KenpinError:
        return self.error('this is not UTF-8 text. Save it as UTF-8 (in Excel, as "CSV UTF-8").')


def _split(data: bytes) -> list[Raw]:
    if re.match(rb"\s*\[", data):
        return msgspec.json.decode(data, type=list[Raw])
    return msgspec.json.Decoder(Raw).decode_lines(data)
