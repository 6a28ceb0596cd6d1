"""Whether the server has been asked to stop. Requests that only wait should then answer with what they have."""

import signal
import threading
from types import FrameType

draining = threading.Event()


def notice_stop_signals() -> None:
    """Call it once uvicorn has set its own handlers, which go on working."""

    def notice(number: int, frame: FrameType | None) -> None:
        draining.set()
        if callable(handler := handlers[number]):
            handler(number, frame)

    if threading.current_thread() is threading.main_thread():
        handlers = {int(number): signal.signal(number, notice) for number in (signal.SIGTERM, signal.SIGINT)}
