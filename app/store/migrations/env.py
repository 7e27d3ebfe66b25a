"""Alembic runs this, on the connection that `migrate` has locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="shapegate_schema")
context.run_migrations()
