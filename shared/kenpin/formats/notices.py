"""What a reader mended or left out, gathered so that each kind of fault is told once."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from kenpin.shapes.arrays import Bools

_PLACES_NAMED = 5


class Notices:
    def __init__(self) -> None:
        self._places: defaultdict[str, list[str]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def add(self, problem: str, place: str) -> None:
        self._counts[problem] += 1
        if len(self._places[problem]) < _PLACES_NAMED:
            self._places[problem].append(place)

    def add_rows(self, problem: str, rows: Bools, place: Callable[[int], str]) -> None:
        found = np.flatnonzero(rows)
        for row in found[:_PLACES_NAMED].tolist():
            self.add(problem, place(row))
        self._counts[problem] += len(found[_PLACES_NAMED:])

    def sentences(self) -> tuple[str, ...]:
        sentences = []
        for problem, places in self._places.items():
            more = self._counts[problem] - len(places)
            sentences.append(f"{problem}: {'; '.join(places)}{f'; and {more:,} more' if more else ''}.")
        return tuple(sentences)
