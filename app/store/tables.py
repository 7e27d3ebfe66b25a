"""The tables as they are now. Any change needs a migration."""

from sqlalchemy import BigInteger, Column, Integer, MetaData, String, Table, Text

metadata = MetaData()

# One row, which every write updates first. That orders the writes, and tells followers that there is news.
state = Table(
    "shapegate_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)

# A name's row outlives its deletion, so that no version number is used twice.
names = Table(
    "shapegate_names",
    metadata,
    Column("name", String(128), primary_key=True),
    Column("first_version", Integer, nullable=False),  # those before it were deleted
    Column("last_version", Integer, nullable=False),
)

versions = Table(
    "shapegate_versions",
    metadata,
    Column("name", String(128), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("digest", String(71), nullable=False),
    Column("basis", String(32), nullable=False),
    Column("created", String(32), nullable=False),
    Column("document", Text, nullable=False),
)
