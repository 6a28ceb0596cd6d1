"""The faults of a chaos run. Each strikes only what the run itself has started or mounted."""

import errno
import io
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil
from PIL import Image

from tests.support.daemons import eventually

STORE_BYTES = 256_000_000
_GROWTH_THAT_KILLS = 200_000_000


class Fault(NamedTuple):
    name: str
    strike: Callable[[], AbstractContextManager]  # lasts as long as its block
    shows_as: str | None  # what /readyz must say meanwhile; see `chaos.symptoms`
    may_show: tuple[str, ...] = ()


@contextmanager
def small_store(folder):
    """A tmpfs, so that the disk which is filled is never the machine's."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={STORE_BYTES},mode=700", "kenpin-chaos", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def of_stack(stack, postgres):
    def killing(*names):
        return partial(_killed, stack, *names)

    @contextmanager
    def flushed():
        assert stack.redis_command("flushall")
        yield

    @contextmanager
    def stopped(number):
        postgres.process.send_signal(number)
        postgres.process.wait()
        try:
            yield
        finally:
            postgres.start()

    return [
        Fault("kill the gateway", killing("gateway"), "no answer"),
        Fault("kill the review service", killing("review"), None),
        Fault("kill inference", killing("inference"), "inference"),
        Fault("kill delivery", killing("delivery"), "delivery worker"),
        Fault("kill metrics", killing("metrics"), "metrics worker"),
        Fault("kill the proxy", killing("proxy"), "no answer"),
        Fault("kill Redis", killing("redis"), "queue"),
        Fault("flush Redis", flushed, None),
        Fault("freeze Redis", lambda: _frozen(stack.processes["redis"].pid), "queue"),
        Fault("restart PostgreSQL", partial(stopped, signal.SIGINT), "database", ("inference",)),
        Fault("crash PostgreSQL", partial(stopped, signal.SIGQUIT), "database", ("inference",)),
        Fault("freeze PostgreSQL", lambda: _frozen(postgres.process.pid), "database", ("inference",)),
        Fault("fill the store", partial(_filled, stack.data_dir), "storage"),
    ]


def of_embedded(server):
    @contextmanager
    def without_workers():
        for worker in psutil.Process(server.processes["serve"].pid).children():
            if "resource_tracker" not in " ".join(worker.cmdline()):
                worker.kill()
        yield

    return [
        Fault("kill the server", partial(_killed, server, "serve"), "no answer"),
        Fault("kill every worker", without_workers, None, ("inference",)),
        Fault("fill the store", partial(_filled, server.data_dir), "storage", ("inference",)),
    ]


@contextmanager
def _killed(stack, name):
    stack.kill(name)
    yield
    stack.start(name)


@contextmanager
def _frozen(pid):
    def send(processes, number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    parent = psutil.Process(pid)
    parent.suspend()
    family = [parent, *parent.children(recursive=True)]
    try:
        send(family, signal.SIGSTOP)
        yield
    finally:
        send(family, signal.SIGCONT)


@contextmanager
def _filled(folder):
    assert os.path.ismount(folder)
    ballast = folder / "ballast"
    try:
        with ballast.open("wb", buffering=0) as file:
            try:
                for _ in range(2 * STORE_BYTES >> 20):
                    file.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        yield
    finally:
        ballast.unlink()


def huge_image():
    """Within Kenpin's limits, but it takes 400 MB to decode."""
    file = io.BytesIO()
    Image.new("RGB", (10_000, 10_000)).save(file, "PNG", compress_level=1)
    return file.getvalue()


@contextmanager
def memory_limit(root):
    """Do to the workers of a process what a container's memory limit does: kill one that grows too much."""
    done, victims = threading.Event(), []

    def watch():
        while not done.wait(0.02):
            for worker in parent.children():
                with suppress(psutil.NoSuchProcess):
                    if worker.memory_info().rss > limit and worker not in victims:
                        worker.kill()
                        victims.append(worker)

    parent = psutil.Process(root.pid)
    limit = max(worker.memory_info().rss for worker in eventually(parent.children)) + _GROWTH_THAT_KILLS
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield victims
    finally:
        done.set()
        watcher.join()
