"""Format 2: each product's ledger, the operator's orders, the writer's lease, and more in the journal."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Bring a state from format 1 to format 2."""
    for column in (Column("holdout", Double), Column("purpose", Text), Column("observations", JSON)):
        op.add_column("tatonne_windows", column)
    op.create_table(
        "tatonne_ledgers",
        Column("name", Text, primary_key=True),
        Column("cycle", BigInteger, nullable=False),
        Column("ledger", Text, nullable=False),
    )
    op.create_table(
        "tatonne_orders",
        Column("name", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("price", Double),
        Column("cycle", BigInteger),
    )
    op.create_table(
        "tatonne_daemon",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("mark", Integer, nullable=False),
        Column("holder", Text),
        Column("expires", Double),
        Column("report", JSON),
    )
