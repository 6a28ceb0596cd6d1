"""The work of `kenpin.vision.pool` on one file, and the process that does it.

Over its standard streams the process reads an Order and answers with the Build or an error. It then answers each
path with an outcome, and ends with its input.
"""

import os
import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path

from kenpin.errors import KenpinError, LimitError
from kenpin.vision.detector import Detector
from kenpin.vision.pool import Detected, Failed, Order, Outcome

# Room for the largest photo that can be decoded, uncompressed at 16 bits.
MAX_FILE_BYTES = 1_000_000_000


class FileDetector:
    def __init__(self, order: Order) -> None:
        self._detector = Detector(order.model, labels=order.labels, threads=order.threads)
        self.build = self._detector.build
        self._floor = self.build.confidence if order.floor is None else order.floor
        self._draws = order.draw

    def detect(self, path: Path) -> Outcome:
        try:
            return self._detect(path)
        except KenpinError as error:
            return Failed(path, str(error))
        except OSError as error:
            return Failed(path, f"{error.strerror or error}.")
        except Exception as error:  # whatever one file does to the engine, the others are still wanted
            return Failed(path, f"Detection failed ({error!r}).")

    def _detect(self, path: Path) -> Detected:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"The file is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB.")
        data = path.read_bytes()
        found = self._detector.detect(data, self._floor)
        drawing = None
        if self._draws:
            from kenpin.vision.drawing import draw

            drawing = draw(data, found.candidates)
        return Detected(path, found.width, found.height, found.candidates, found.cap_score, drawing)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if the parent has gone, so does this, without a word
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the answers

    def answer(message: object) -> None:
        pickle.dump(message, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    with answers, suppress(EOFError):
        try:
            detector = FileDetector(pickle.load(sys.stdin.buffer))
        except KenpinError as error:
            return answer(error)
        answer(detector.build)
        while True:
            answer(detector.detect(pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    main()
