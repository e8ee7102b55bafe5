"""The daemon's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, MetaData, Table, Text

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
)
