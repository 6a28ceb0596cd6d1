"""Column types and constraint names that mean the same on both databases."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, CheckConstraint, DateTime, Dialect, Index, MetaData, Text, TypeDecorator, text

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)

# Ids sort by their bytes, whatever the database's language.
Id = Text().with_variant(Text(collation="C"), "postgresql")
Json = JSON(none_as_null=True)


class Time(TypeDecorator[datetime]):
    """UTC in and out. SQLite stores no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def one_of(column: str, values: Iterable[str]) -> CheckConstraint:
    listed = ", ".join(f"'{value}'" for value in values)
    return CheckConstraint(f"{column} IN ({listed})", name=column)


def partial_index(name: str, *columns: Any, where: str, unique: bool = False) -> Index:
    """A query uses it only if it spells out the condition: compare with `constant(...)`, not with a parameter."""
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


def constant(word: str) -> Any:
    """One of Kenpin's own words as an SQL literal."""
    return text(f"'{word}'")
