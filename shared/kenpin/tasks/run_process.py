"""The process of one attempt at a run. It yields the processor to live jobs, and ends when its worker does."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from tempfile import TemporaryDirectory

from kenpin.logs import configure_logging
from kenpin.settings import Settings
from kenpin.store.backend import Backend
from kenpin.store.runs import Run
from kenpin.tasks.runs import Work, perform

# About a tenth of a core that live jobs want, so that a run still ends on a server that is never idle.
_NICENESS = 10


@contextmanager
def started(package: str, settings: Settings, run: Run) -> Iterator[Connection]:
    """A channel that brings the run's progress and then its outcome. Leaving the block kills all that it started."""
    ours, theirs = Pipe()
    with ours, TemporaryDirectory(prefix="kenpin-run-", ignore_cleanup_errors=True) as scratch:
        with theirs:  # Not `multiprocessing.Process`, which Celery's processes may not use.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), scratch],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"TMPDIR": scratch},
                process_group=0,
            )
        try:
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, process.pid, max(_NICENESS, os.nice(0)))
            ours.send((package, settings, run))
            yield ours
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _main(channel: Connection, scratch: str) -> None:
    os.set_inheritable(channel.fileno(), False)
    package, settings, run = channel.recv()
    watcher = threading.Thread(target=_end_with_the_worker, args=(channel, scratch), daemon=True)
    watcher.start()
    configure_logging()
    with suppress(BrokenPipeError):
        channel.send(perform(package, Work(Backend.open(settings), run, channel.send)))
    watcher.join()


def _end_with_the_worker(channel: Connection, scratch: str) -> None:
    channel.poll(None)  # The worker sends nothing more, so this returns when its end is closed.
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _main(Connection(int(sys.argv[1])), sys.argv[2])
