"""All that a service needs of the outside world."""

from dataclasses import dataclass
from typing import Self

from kenpin.errors import KenpinError
from kenpin.settings import Settings
from kenpin.store.database import Database
from kenpin.store.files import Files
from kenpin.store.signals import Bus


@dataclass(frozen=True)
class Backend:
    settings: Settings
    db: Database
    files: Files

    @classmethod
    def open(cls, settings: Settings, bus: Bus | None = None) -> Self:
        folder = settings.data_dir.resolve()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise KenpinError(f"Cannot use {folder} as the data folder: {error.strerror}.") from error
        url = settings.database_url.get_secret_value() if settings.database_url else f"sqlite:///{folder}/kenpin.db"
        if settings.s3_bucket:
            from kenpin.store.bucket import Bucket

            return cls(settings, Database(url, bus), Bucket(folder, settings))
        return cls(settings, Database(url, bus), Files(folder, settings.min_free_bytes))
