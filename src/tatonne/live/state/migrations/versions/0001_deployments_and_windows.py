"""Format 1: deployments and their journal."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    """Create the tables of format 1."""
    op.create_table(
        "tatonne_deployments",
        Column("name", Text, primary_key=True),
        Column("touched", Boolean, nullable=False),
        Column("original", Text),
        Column("start_price", Double, nullable=False),
        *(Column(name, LargeBinary) for name in ("base", "latest")),
        *(Column(name, BigInteger, nullable=False) for name in ("base_cycle", "latest_cycle")),
    )
    op.create_table(
        "tatonne_windows",
        Column("cycle", BigInteger, primary_key=True),
        Column("deployment", Text, primary_key=True),
        *(Column(name, Double, nullable=False) for name in ("time", "seconds", "cost", "several_roots")),
        *(Column(name, Double) for name in ("price", "queries", "refused", "fees", "best_price", "spread")),
    )
