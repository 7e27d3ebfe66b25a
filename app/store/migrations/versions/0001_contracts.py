"""Named contracts with immutable versions."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    state = op.create_table(
        "shapegate_state",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("revision", BigInteger, nullable=False),
    )
    op.bulk_insert(state, [{"id": 1, "revision": 0}])
    op.create_table(
        "shapegate_names",
        Column("name", String(128), primary_key=True),
        Column("first_version", Integer, nullable=False),
        Column("last_version", Integer, nullable=False),
    )
    op.create_table(
        "shapegate_versions",
        Column("name", String(128), primary_key=True),
        Column("version", Integer, primary_key=True, autoincrement=False),
        Column("digest", String(71), nullable=False),
        Column("basis", String(32), nullable=False),
        Column("created", String(32), nullable=False),
        Column("document", Text, nullable=False),
    )
