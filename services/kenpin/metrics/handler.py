"""The metrics worker: the runs of `kinds`, and the upkeep of live quality."""

import structlog

from kenpin.metrics.quality import upkeep
from kenpin.store.signals import Queue
from kenpin.tasks.run_handler import RunHandler

log = structlog.get_logger(__name__)


class Metrics(RunHandler):
    queue = Queue.METRICS
    package = "kenpin.metrics"

    def sweep(self) -> None:
        super().sweep()
        try:
            upkeep.sweep(self.backend)
        except Exception:  # Passed on, it would cost the worker its lease, and the run in progress with it.
            log.exception("upkeep failed")
