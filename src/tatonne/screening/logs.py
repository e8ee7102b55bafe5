"""Logs of the tests that were done: a user's table, or the data that Eva's authors published."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.screening.filling import expected_in_proportion
from tatonne.screening.inputs import DATE, SITE, TESTS, Reader
from tatonne.tables import Column, as_key, read_table, refuse_rows
from tatonne.tables.names import require_table

EPOCH_DAYS = 2
_MOST_DAYS = 4000
_MOST_CELLS = 50_000_000
_COUNTS = ("numSchedArrivals", "numTestsAlloc", "numTestsPerformed", "numPositivesFound")


@dataclass(frozen=True)
class Log:
    """What was done, by period, type and site."""

    types: list[str]
    arrivals: np.ndarray
    tests: np.ndarray
    positives: np.ndarray
    period_days: int


def _tally(rows: pl.DataFrame, period: pl.Series, columns: tuple[str, ...]) -> np.ndarray:
    """Sums by column, period, type and site, with types and sites in sorted order."""
    places = (period.to_numpy(), *(rows[name].rank("dense").to_numpy().astype(int) - 1 for name in ("type", "site")))
    shape = [int(place.max()) + 1 for place in places]
    if shape[0] * shape[1] * shape[2] > _MOST_CELLS:
        raise InputError(f"periods × types × sites is over the limit of {_MOST_CELLS:,}. Check the dates, or split it.")
    sums = np.zeros((len(columns), *shape))
    for total, name in zip(sums, columns, strict=True):
        np.add.at(total, places, rows[name].to_numpy())
    return sums


def read_published(folder: Path) -> Log:
    """The log of Greece's season, from a folder of Eva's published data.

    Counts are halved, because every record is published twice. Arrivals allow for each port's no-shows.
    """
    path = require_table(folder, "publicly_available_data")
    names = [Column("epoch", "count"), Column("site", "text", ("point_entry",)), Column("type", "text", ("country",))]
    rows = read_table(path, [*names, *(Column(name, "count") for name in _COUNTS)])
    rows = rows.with_columns(as_key("site"), as_key("type"))
    with located(path):
        refuse_rows(rows, pl.col("epoch") < 1, "epochs count from 1", "epoch")
        refuse_rows(rows, pl.col(_COUNTS[3]) > pl.col(_COUNTS[2]), "there are more positives than tests", _COUNTS[3])
        scheduled, allocated, tests, positives = _tally(rows, rows["epoch"] - 1, _COUNTS).astype(np.int64) // 2
    arrivals = np.maximum(tests, scheduled * tests.sum((0, 1)) // np.maximum(allocated.sum((0, 1)), 1))
    return Log(rows["type"].unique().sort().to_list(), arrivals, tests, positives, EPOCH_DAYS)


def smoothed_prevalence(log: Log, weights: np.ndarray, shrinkage: float) -> np.ndarray:
    """Hindsight prevalence: counts mixed across periods by `weights`, plus `shrinkage` tests at the overall rate."""
    positives, tests = weights @ log.positives.sum(2), weights @ log.tests.sum(2)
    overall = positives.sum(1, keepdims=True) / np.maximum(tests.sum(1, keepdims=True), 1e-9)
    return (positives + shrinkage * overall) / (tests + shrinkage)


def periods_apart(log: Log) -> np.ndarray:
    """The distance between each pair of periods."""
    periods = np.arange(len(log.tests))
    return np.abs(periods[:, None] - periods)


def read_log(path: Path, reader: Reader) -> tuple[Log, np.ndarray]:
    """The log, and the other policy's tests by period and type."""
    if path.is_dir():
        log = read_published(path)
        return log, _in_proportion(log, np.ones(log.tests.shape[:2]))
    columns = (
        Column("type", "text", ("country", "group")),
        Column("arrivals", "count", ("travellers", "travelers")),
        Column("positives", "count", ("num_pos", "positive")),
        *(Column(name, required=False) for name in ("target", "score")),
    )
    with reader.rows(path, "log", DATE, SITE, TESTS, *columns) as rows:
        return _from_rows(rows.with_columns(as_key("type"), as_key("site")))


def _from_rows(rows: pl.DataFrame) -> tuple[Log, np.ndarray]:
    refuse_rows(rows, pl.col("positives") > pl.col("tests"), "there are more positives than tests", "positives")
    refuse_rows(rows, pl.col("tests") > pl.col("arrivals"), "there are more tests than arrivals", "tests")
    refuse_rows(rows, ~pl.struct("date", "type", "site").is_first_distinct(), "its date, type and site are repeated")
    rows = rows.with_columns(day=(pl.col("date") - pl.min("date")).dt.total_days())
    refuse_rows(rows, pl.col("day") >= _MOST_DAYS, f"a log may span {_MOST_DAYS:,} days. Check the dates", "date")
    arrivals, tests, positives = _tally(rows, rows["day"], ("arrivals", "tests", "positives"))
    log = Log(rows["type"].unique().sort().to_list(), arrivals, tests, positives, 1)
    if "target" in rows.columns:
        is_bad = ~pl.col("target").is_between(0, pl.col("arrivals"))
        refuse_rows(rows, is_bad, "this must be from 0 to the arrivals", "target")
        return log, _tally(rows, rows["day"], ("target",))[0].sum(2)
    if "score" not in rows.columns:
        return log, _in_proportion(log, np.ones(tests.shape[:2]))
    refuse_rows(rows, pl.col("score") < 0, "a score cannot be negative", "score")
    is_other = pl.col("score") != pl.col("score").first().over("date", "type")
    refuse_rows(rows, is_other, "a type has one score a day, at every site", "score")
    return log, _in_proportion(log, _tally(rows, rows["day"], ("score",))[0].max(2))


def _in_proportion(log: Log, scores: np.ndarray) -> np.ndarray:
    """Each site spends what it spent in the log."""
    periods = zip(scores, log.arrivals, log.tests.sum(1), strict=True)
    return np.array([expected_in_proportion(*period).sum(1) for period in periods])
