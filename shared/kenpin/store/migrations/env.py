"""Alembic's entry point. `kenpin.store.schema.migrate` supplies the connection and the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
