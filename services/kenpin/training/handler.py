"""The training worker. Each run has a process of its own, so the worker never loads PyTorch."""

import shutil
from pathlib import Path

from sqlalchemy import select

from kenpin.settings import Settings
from kenpin.store.signals import Queue
from kenpin.store.tables.runs import runs as rows
from kenpin.tasks.run_handler import RunHandler


def workspaces(settings: Settings) -> Path:
    """It has a folder for each unfinished run, named by its id."""
    return settings.data_dir / "training"


class Training(RunHandler):
    queue = Queue.TRAINING
    package = "kenpin.training"

    def sweep(self) -> None:
        super().sweep()
        if folders := list(workspaces(self.backend.settings).glob("*")):
            with self.backend.db.read() as connection:
                unfinished = set(connection.scalars(select(rows.c.id).where(rows.c.finished_at.is_(None))))
            for folder in folders:
                if folder.name not in unfinished:
                    shutil.rmtree(folder, ignore_errors=True)
