"""Alembic runs this with the store's own connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="tatonne_version")
context.run_migrations()
