"""What the commands share in writing for a terminal."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

SECONDS_BETWEEN_LOG_LINES = 5


class Progress:
    """A bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, total: int) -> None:
        self.errors = 0
        self._total, self._seen, self._succeeded = total, 0, 0
        self._started = self._logged = time.monotonic()
        self._bar = None
        if total > 1 and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit=" photos", leave=False, dynamic_ncols=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, *, succeeded: bool) -> None:
        self._seen += 1
        self._succeeded += succeeded
        if self._bar is not None:
            self._bar.update()
        elif time.monotonic() - self._logged >= SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            self.note(f"{self._seen} of {plural(self._total, 'photo')}")

    def hidden(self) -> AbstractContextManager[None]:
        """Takes the bar away while results go to the same terminal."""
        return self._bar.external_write_mode() if self._bar is not None and sys.stdout.isatty() else nullcontext()

    def note(self, text: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        sys.stderr.write(f"{harmless(text)}\n")

    def error(self, path: Path, reason: str) -> None:
        self.errors += 1
        self.note(f"Error: {as_text(path)}: {reason}")

    def finish(self, how: str) -> None:
        errors = f"; {plural(self.errors, 'error')}" if self.errors else ""
        self.note(f"Did {plural(self._succeeded, 'photo')} in {time.monotonic() - self._started:.1f} s {how}{errors}.")


def say_notes(notices: Iterable[str]) -> None:
    sys.stderr.writelines(f"Note: {harmless(notice)}\n" for notice in notices)


def columns(rows: Iterable[Sequence[str]], *, figures: bool = False) -> Iterator[str]:
    """A table's lines, never wrapped or cut. With `figures`, every column but the first is set to the right."""
    from rich.cells import cell_len

    cells = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [gaps[n] + cell if figures and n else cell + gaps[n] for n, cell in enumerate(row)]
        yield "  ".join(padded).rstrip()


def as_text(path: Path) -> str:
    """The path as valid Unicode. A byte that is not UTF-8 is spelt `\\x8c`, so that different names stay different."""
    return bytes(path).decode(errors="backslashreplace")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def harmless(text: str) -> str:
    """With control characters spelt out, so that a name cannot break a line or steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
