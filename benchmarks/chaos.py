"""Jobs, reviews and webhooks under one fault after another. Mounting the small store needs root, on Linux.

python -m benchmarks.chaos [--jobs 5000] [--mode distributed|embedded]
"""

import argparse
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

import httpx

from benchmarks import chaos_faults as faults
from benchmarks.chaos_load import SURE, Load, query
from kenpin.settings import Settings
from kenpin.store.ids import new_id
from kenpin.store.job_queue import MAX_ATTEMPTS
from tests.support.daemons import Postgres
from tests.support.models import scene, tiny_model
from tests.support.receiver import Receiver
from tests.support.stack import Embedded, Stack

RESUME_SECONDS = 30
SETTINGS = {"inference_workers": 2, "webhook_networks": "127.0.0.0/8", "min_free_bytes": 20_000_000}
_WORKERS = ("inference", "delivery", "metrics")
DEFAULT_LEASE_SECONDS = Settings.model_fields["lease_seconds"].default


class Chaos:
    """Collects in `failures` each promise that is broken."""

    def __init__(self, stack, load, lease_seconds):
        self._stack, self._load, self._lease_seconds = stack, load, lease_seconds
        self._photo, self.failures = scene(*SURE), []

    def run(self, planned, jobs, hold_seconds):
        share, rest = divmod(jobs, len(planned) + 1)
        for fault in planned:
            self._suffer(fault, share, hold_seconds)
        self._poison(share + rest)
        self._expect(_within(180, self._load.is_settled), "the work is finished in the end")
        for promise, broken in self._load.audit().items():
            print(f"{promise:<56}{broken} exceptions (target 0)")
            self._expect(not broken, f"{promise} ({broken} exceptions)")
        self.failures += self._load.complaints[:3]
        print(f"{len(self._load.jobs):,} jobs, {len(self._load.answers):,} reviews; HTTP {dict(self._load.statuses)}")
        return self.failures

    def _suffer(self, fault, share, hold_seconds):
        acknowledged = len(self._load.jobs)
        self._load.allow(share)
        _within(60, lambda: len(self._load.jobs) >= acknowledged + share // 3)
        self._expect(not self._symptoms(), f"{fault.name}: /readyz is well beforehand")
        with fault.strike():
            struck = time.monotonic()
            if fault.shows_as:
                # A dead worker shows when its lease lapses. All else shows at the first look.
                delay = self._lease_seconds + 2 if fault.shows_as.split()[0] in _WORKERS else 0
                is_told = _within(delay, lambda: fault.shows_as in self._symptoms())
                self._expect(is_told, f"{fault.name}: /readyz tells of it")
            told = time.monotonic() - struck
            while time.monotonic() < struck + hold_seconds:
                seen = {each for each in self._symptoms() if each == fault.shows_as or not each.endswith(" worker")}
                is_true = seen - set(fault.may_show) == {fault.shows_as} - {None}
                self._expect(is_true, f"{fault.name}: /readyz says {seen or 'ready'}")
                time.sleep(0.5)
        resumed, caught_up = self._recover(fault.name)
        self._expect(resumed <= RESUME_SECONDS, f"{fault.name}: work resumes in time")
        shown = f"shown after {told:4.1f} s" if fault.shows_as else ""
        recovery = f"resumed after {resumed:4.1f} s (target {RESUME_SECONDS}), caught up after {caught_up:4.1f} s"
        print(f"{fault.name:<26}{shown:<22}{recovery}")
        _within(60, lambda: len(self._load.jobs) >= self._load.allowed)

    def _recover(self, name):
        """Seconds until every service works again, and until a new photo has come through the backlog as well."""
        ended, since = time.monotonic(), new_id()
        job = self._load.submit(self._stack.api, self._photo, name).json()["id"]
        self._load.allowed += 1
        self._load.jobs[job] = False

        def works():
            answered = f"SELECT 1 FROM events WHERE id > '{since}' AND revision = 1 LIMIT 1"
            sent = f"SELECT 1 FROM delivery_attempts WHERE id > '{since}' AND error IS NULL LIMIT 1"
            is_well = not self._symptoms() and self._stack.api.get("/v1/reviews/held").is_success
            return is_well and query(self._stack, answered) and query(self._stack, sent)

        _within(2 * RESUME_SECONDS, works)
        resumed = time.monotonic() - ended
        through = (
            f"SELECT 1 FROM deliveries JOIN events ON id = event_id WHERE job_id = '{job}' AND state = 'delivered'"
        )
        self._expect(_within(120, lambda: query(self._stack, through)), f"{name}: a new photo reaches the webhook")
        return resumed, time.monotonic() - ended

    def _poison(self, share):
        image, processes = faults.huge_image(), self._stack.processes
        with faults.memory_limit(processes.get("inference") or processes["serve"]) as victims:
            job = self._load.submit(self._stack.api, image, "poison").json()["id"]
            self._load.poisoned.add(job)
            self._load.allow(share)
            self._stack.api.get(f"/v1/jobs/{job}", params={"wait": 180}, timeout=190)
        print(f"{'a poison image':<26}killed {len(victims)} workers (target {MAX_ATTEMPTS})")
        self._expect(len(victims) == MAX_ATTEMPTS, f"the poison image killed {len(victims)} workers")

    def _symptoms(self):
        with suppress(httpx.TransportError):
            response = self._stack.api.get("/readyz", timeout=10)
            if "checks" in (body := response.json()):
                down = {name for name, state in body["checks"].items() if state == "down"}
                self._expect(response.status_code == (503 if down else 200), "/readyz's status fits its checks")
                return down | {f"{name} worker" for name in _WORKERS[1:] if body["workers"][name] == "down"}
        return {"no answer"}

    def _expect(self, holds, promise):
        if not holds and promise not in self.failures:
            self.failures.append(promise)


def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True


def run(mode, folder, jobs, *, hold_seconds=20, lease_seconds=DEFAULT_LEASE_SECONDS, only=None):
    """The promises that were broken. By default each fault outlasts the workers' leases."""
    model = tiny_model(folder / "tiny.onnx")
    with ExitStack() as running:
        store = running.enter_context(faults.small_store(folder / "data"))
        settings = SETTINGS | {"data_dir": store, "lease_seconds": lease_seconds}
        if mode == "distributed":
            postgres = running.enter_context(Postgres(durable=True))
            stack = running.enter_context(Stack(folder, model, postgres.new_database(), **settings))
            planned = faults.of_stack(stack, postgres)
        else:
            stack = running.enter_context(Embedded(folder, model, **settings))
            planned = faults.of_embedded(stack)
        load = running.enter_context(Load(stack, running.enter_context(Receiver())))
        chosen = [fault for fault in planned if only is None or fault.name in only]
        return Chaos(stack, load, lease_seconds).run(chosen, jobs, hold_seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--mode", choices=["distributed", "embedded"], help="default: both")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that all is stopped and unmounted
    has_failed = False
    for mode in [options.mode] if options.mode else ["distributed", "embedded"]:
        print(f"\n{mode.capitalize()}, {options.jobs:,} jobs")
        folder = Path(mkdtemp(prefix="kenpin-chaos-"))
        if failures := run(mode, folder, options.jobs):
            print(*(f"BROKEN: {failure}" for failure in failures), f"The logs are in {folder}.", sep="\n")
            has_failed = True
        else:
            rmtree(folder)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
