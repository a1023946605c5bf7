"""Alembic runs this, inside the transaction that `Database.migrate` has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="storecast_version")
context.run_migrations()
