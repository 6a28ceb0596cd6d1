"""What `kenpin backup` and `kenpin restore` show."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy.exc import DBAPIError
from tqdm import tqdm

from kenpin.errors import KenpinError
from kenpin.store.backup.folder import Manifest, Progress


@contextmanager
def reporting(what: str) -> Iterator[Progress]:
    """A progress bar on a terminal, and one line for a fault of a disk or of the database."""
    with tqdm(leave=False, disable=None, unit="") as bar:

        def show(stage: str, done: int, total: int) -> None:
            if not bar.disable and bar.desc != stage:
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        try:
            yield show
        except (OSError, DBAPIError, psycopg.Error) as error:
            raise KenpinError(f"The {what} failed: {getattr(error, 'orig', error)}") from error


def summary(manifest: Manifest) -> str:
    contents = f"jobs {manifest.rows['jobs']:,}, files {manifest.files:,} ({manifest.bytes / 1e6:,.1f} MB)"
    return f"As of {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC: {contents}."
