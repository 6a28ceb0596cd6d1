"""Accounts, models, projects and workers."""

from enum import StrEnum

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, Table, Text

from kenpin.store.tables.base import Id, Json, Time, metadata, one_of, partial_index


class Role(StrEnum):
    ADMIN = "admin"
    REVIEWER = "reviewer"
    CLIENT = "client"


# A person or an API key. Revoked ones stay, because results name their authors.
accounts = Table(
    "accounts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("projects", Json),  # names; null for all
    Column("is_person", Boolean, nullable=False),
    Column("password_hash", Text),
    Column("key_hash", Text, unique=True),
    Column("created_at", Time, nullable=False),
    Column("revoked_at", Time),
    one_of("role", Role),
    partial_index("accounts_name", "name", where="revoked_at IS NULL", unique=True),
)

# A browser's sign-in, or a link that can be exchanged for one.
tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("account_id", ForeignKey("accounts.id"), nullable=False),
    Column("expires_at", Time, nullable=False),
    one_of("kind", ("cookie", "link")),
)

models = Table(
    "models",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("family", Text, nullable=False),
    Column("labels", Json, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("review_below", Double, nullable=False),
    Column("is_default", Boolean, nullable=False),
    Column("created_at", Time, nullable=False),
    partial_index("models_default", "is_default", where="is_default", unique=True),
)

projects = Table(
    "projects",
    metadata,
    Column("name", Id, primary_key=True),
    Column("time_zone", Text, nullable=False),
    Column("model_id", ForeignKey("models.id")),  # null follows the server's model
    Column("policy_version", Integer, nullable=False),
    Column("created_at", Time, nullable=False),
)

policies = Table(
    "policies",
    metadata,
    Column("project", ForeignKey("projects.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("rules", Json, nullable=False),
    Column("author_id", ForeignKey("accounts.id")),
    Column("created_at", Time, nullable=False),
)

# One row per living worker process. All that it has claimed hangs on this row.
leases = Table(
    "leases",
    metadata,
    Column("id", Id, primary_key=True),
    Column("queue", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("expires_at", Time, nullable=False),
)
