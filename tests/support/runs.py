"""Doing runs inside the test's process, which spares each a second or two of imports."""

import psutil

from kenpin.store import run_queue
from kenpin.store.ids import new_id
from kenpin.store.signals import Queue
from kenpin.tasks.runs import Work, perform


def do_runs(service, queue=Queue.METRICS):
    """Do all the runs that wait, and return the progress that they told. `service.work(queue)` uses real processes."""
    told, lease_id = [], new_id()
    while True:
        with service.db.write() as connection:
            run = run_queue.claim(connection, queue, lease_id)
        if run is None:
            return told
        outcome = perform(f"kenpin.{queue}", Work(service.backend, run, told.append))
        with service.db.write() as connection:
            outcome.record(connection, run.id, lease_id)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
