"""Running totals of the jobs that have a result."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table

from kenpin.store.tables.base import Id, metadata, partial_index

AMOUNTS = ("images", "provisional_images", "model_count", "final_count", "provisional_count")

# Each row is a change, and a total is their sum. Writers only insert, so they never wait for each other.
tallies = Table(
    "tallies",
    metadata,
    Column("project", Id, nullable=False),
    Column("quarter", Integer, nullable=False),  # quarters of an hour since 1970: every zone's day starts on one
    Column("source", Id),
    Column("has_reference", Boolean, nullable=False),
    Column("label", Id),  # null in the row that counts the images themselves
    *(Column(name, BigInteger, nullable=False) for name in AMOUNTS),
    Column("merged", Boolean, nullable=False),
    Index("tallies_by_time", "project", "quarter"),
    partial_index("tallies_unmerged", "project", "quarter", where="NOT merged"),
)
