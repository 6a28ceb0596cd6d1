"""Bringing a database up to this version's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, func, select

from kenpin.errors import KenpinError
from kenpin.store.database import Database

_SET_UP_LOCK = 0x6B656E70


def migrate(db: Database) -> None:
    with db.write() as connection:
        lock_set_up(connection)
        upgrade(connection)


def upgrade(connection: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise KenpinError(f"The database was written by a newer Kenpin ({error}). Upgrade this one.") from error


def lock_set_up(connection: Connection) -> None:
    """Let services that start together take turns. On SQLite, every write already does."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_SET_UP_LOCK)))
