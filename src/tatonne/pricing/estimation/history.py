"""A seller's own log: for each window, when it began, the price and the queries served."""

import polars as pl

from tatonne.core.errors import InputError, suggest
from tatonne.tables import Column, located_in, read_table, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source

_COLUMNS = (
    Column("time", "seconds", ("timestamp", "datetime", "date", "started", "start", "t")),
    Column("price", also=("ask", "price_grt", "price_per_query", "fee")),
    Column("queries", also=("count", "requests", "query_count", "served", "calls", "volume"), blanks=True),
    Column("seconds", also=("duration", "window"), required=False),
    Column("deployment", "text", ("subgraph", "product"), required=False),
)


def read_history(
    source: Source, deployment: str | None = None, dates: DateOrder | None = None, decimal: DecimalMark | None = None
) -> pl.DataFrame:
    """Measured windows, oldest first, with `time` and `seconds` in seconds."""
    log = read_table(source, _COLUMNS, dates=dates, decimal=decimal)
    with located_in(source):
        log = _one_deployment(log, deployment).sort("time", maintain_order=True)
        for column in ("price", "queries"):
            refuse_rows(log, pl.col(column) < 0, "it cannot be negative", column)
        if log["queries"].is_null().all():
            raise InputError("no row has a count of queries.")
        if "seconds" not in log.columns:
            refuse_rows(log, ~pl.col("time").is_first_distinct(), "its time is that of an earlier row. Remove one")
            log = log.with_columns(seconds=_lengths(log["time"]))
        refuse_rows(log, pl.col("seconds") <= 0, "it must be above 0", "seconds")
    return log.drop_nulls("queries").select("time", "price", "queries", "seconds")


def _one_deployment(log: pl.DataFrame, deployment: str | None) -> pl.DataFrame:
    present = log["deployment"].unique().to_list() if "deployment" in log.columns else []
    if deployment is None and len(present) <= 1:
        return log
    if deployment not in present:
        cause = "the log covers several deployments" if deployment is None else f"the log has no {deployment!r}"
        raise InputError(f"{cause}; name one with --deployment. {suggest(deployment or '', present)}")
    return log.filter(deployment=deployment)


def _lengths(times: pl.Series) -> pl.Expr:
    """On a regular clock, a longer gap is missing rows. Otherwise each window runs until the next."""
    gaps = times.diff().shift(-1)
    usual = gaps.median() or 60.0
    is_regular = ((gaps / usual - 1).abs() < 0.1).sum() * 2 >= gaps.count()
    return pl.lit(usual) if is_regular else pl.lit(gaps.fill_null(usual))
