"""Tables to and from a backup, by the schema of the backup's revision and not by today's."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnClause,
    Connection,
    DateTime,
    MetaData,
    Table,
    Text,
    cast,
    column,
    create_engine,
    func,
    insert,
    select,
    table,
)

from kenpin.store import schema
from kenpin.store.tables.base import Time

# These tell of running processes and of one file store, neither of which a backup takes along.
LEFT_OUT = ("alembic_version", "leases", "orphan_sweeps", "trash_holds")

_AT_ONCE = 500


@cache
def tables_at(revision: str) -> list[Table]:
    """What the migrations up to a revision make, each table after those that it refers to."""
    engine, found = create_engine("sqlite://"), MetaData()
    with engine.begin() as connection:
        schema.upgrade(connection, revision)
        found.reflect(connection)
    engine.dispose()
    return [each for each in found.sorted_tables if each.name not in LEFT_OUT]


def dump(connection: Connection, source: Table, file: BinaryIO) -> int:
    """Write the names of the columns, then the rows a few at a time, and tell how many there were."""
    plain = table(source.name, *map(_plain, source.c))
    wanted = [cast(each, Text) if isinstance(source.c[each.name].type, JSON) else each for each in plain.c]
    count = 0
    _write(file, [str(each.name) for each in source.c])
    with connection.execute(select(*wanted), execution_options={"yield_per": _AT_ONCE}) as found:
        for some in found.partitions():
            _write(file, [tuple(row) for row in some])
            count += len(some)
    return count


def read(path: Path) -> Iterator[list[dict[str, Any]]]:
    with path.open("rb") as file:
        names = _read(file)
        while some := _read(file):
            yield [dict(zip(names, row, strict=True)) for row in some]


def load(connection: Connection, target: Table, path: Path) -> Iterator[int]:
    """Fill an empty table. After each few rows, tell how many they were."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")  # A row may refer to a later one of its table.
        statement = insert(table(target.name, *map(_plain, target.c)))
        for some in read(path):
            connection.execute(statement, some)
            yield len(some)
        return
    quote, names = connection.dialect.identifier_preparer.quote, target.c.keys()
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(f"COPY {quote(target.name)} ({', '.join(map(quote, names))}) FROM STDIN") as copy:
        for some in read(path):
            for row in some:
                copy.write_row([row[name] for name in names])
            yield len(some)
    if (serial := target.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(quote(target.name), serial.name)
        connection.execute(select(func.setval(sequence, func.max(serial))))
    connection.exec_driver_sql(f"ANALYZE {quote(target.name)}")


def _plain(described: Column[Any]) -> ColumnClause[Any]:
    """Times and truth values are converted, since SQLite has neither. All else passes as it is, and JSON as text."""
    if isinstance(described.type, DateTime):
        return column(described.name, Time)
    return column(described.name, Boolean if isinstance(described.type, Boolean) else None)


def _write(file: BinaryIO, value: object) -> None:
    packed = msgspec.msgpack.encode(value)
    file.write(len(packed).to_bytes(8))
    file.write(packed)


def _read(file: BinaryIO) -> Any:
    length = int.from_bytes(file.read(8))
    return msgspec.msgpack.decode(file.read(length)) if length else None
