"""The daemon's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

deployments = Table(
    "tatonne_deployments",
    metadata,
    Column("name", Text, primary_key=True),
    Column("touched", Boolean, nullable=False),
    Column("original", Text),
    Column("start_price", Double, nullable=False),
    # Saved pricers, with the last cycle that each has learnt from. The journal holds every window since `base`.
    Column("base", LargeBinary),
    Column("base_cycle", BigInteger, nullable=False),
    Column("latest", LargeBinary),
    Column("latest_cycle", BigInteger, nullable=False),
)

windows = Table(
    "tatonne_windows",
    metadata,
    Column("cycle", BigInteger, primary_key=True),
    Column("deployment", Text, primary_key=True),
    Column("time", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("price", Double),
    Column("queries", Double),
    Column("refused", Double),
    Column("fees", Double),
    Column("cost", Double, nullable=False),
    Column("several_roots", Double, nullable=False),
    Column("best_price", Double),
    Column("spread", Double),
    Column("holdout", Double),
    Column("purpose", Text),
    # What the pricer was told after this cycle. Null in a row of format 1, where that was the row itself.
    Column("observations", JSON(none_as_null=True)),
)

# Apart from `deployments`, because a row with saved pricers in it is too large to write every cycle.
ledgers = Table(
    "tatonne_ledgers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cycle", BigInteger, nullable=False),
    Column("ledger", Text, nullable=False),
)

orders = Table(
    "tatonne_orders",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("price", Double),
    Column("cycle", BigInteger),
)

# It has one row.
daemon = Table(
    "tatonne_daemon",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("mark", Integer, nullable=False),
    Column("holder", Text),
    Column("expires", Double),
    Column("report", JSON(none_as_null=True)),
)
