"""What another policy would have found, estimated from the log of the one that ran."""

from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.errors import InputError, located
from tatonne.core.panels import Lines, Metric, Text
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import DataPath, Positive
from tatonne.core.statistics import CONFIDENCE
from tatonne.screening.filling import expected_in_proportion
from tatonne.screening.inputs import DATE, SITE, TESTS, Reader, as_key
from tatonne.screening.replay import Log, periods_apart, read_published, smoothed_prevalence, tally
from tatonne.tables import Column, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark

_HINDSIGHT_DAYS = 3
_SHRINKAGE = 200.0
_MOST_DAYS = 4000
_MEANINGS = {
    "gain_ipw": Metric(meaning="Positives found over the other policy's, by inverse propensity, on supported cells"),
    "gain_doubly_robust": Metric(meaning="Positives found over the other policy's, doubly robust, on all cells"),
    "found": Metric(meaning="Positives in the log"),
    "other_ipw": Metric(meaning="What the other policy would have found on supported cells"),
    "other_doubly_robust": Metric(meaning="What the other policy would have found, doubly robust"),
    "other_direct": Metric(meaning="What the other policy would have found, by the prevalence model alone"),
    "unsupported": Metric(meaning="The other policy's tests where the log has too few to reweight", unit="fraction"),
}


class LogEvaluation(Experiment):
    """The other policy is the log's `target` column of tests, or is in proportion to its `score`, or is random."""

    log: DataPath
    """A table, or a folder of Eva's published data."""
    largest_weight: Positive = 34.7
    blocks: Annotated[int, Field(ge=1, le=100)] = 8
    """Periods are pooled modulo this and the pools' deviations added: a bound under autocorrelation. 1 assumes none."""
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None

    @cached_property
    def _loaded(self) -> tuple[Log, np.ndarray]:
        """The log, and the other policy's tests by period and type."""
        if self.log.is_dir():
            log = read_published(self.log)
            return log, _in_proportion(log, np.ones(log.tests.shape[:2]))
        columns = (
            Column("type", "text", ("country", "group")),
            Column("arrivals", "count", ("travellers", "travelers")),
            Column("positives", "count", ("num_pos", "positive")),
            *(Column(name, required=False) for name in ("target", "score")),
        )
        with Reader(self.dates, self.decimal).rows(self.log, "log", DATE, SITE, TESTS, *columns) as rows:
            return _from_rows(rows.with_columns(pl.col("date").dt.date(), as_key("type"), as_key("site")))

    def metric_names(self, plan: Plan) -> list[str]:
        return list(_MEANINGS)

    def run(self, plan: Plan) -> Result:
        log, target = self._loaded
        tests, positives = log.tests.sum(2), log.positives.sum(2)
        is_supported = (tests > 0) & (target <= self.largest_weight * tests)
        weight = is_supported * target / np.maximum(tests, 1)
        is_near = periods_apart(log) * log.period_days <= _HINDSIGHT_DAYS
        model = smoothed_prevalence(log, is_near.astype(float), _SHRINKAGE)
        ipw, robust = weight * positives, target * model + weight * (positives - tests * model)
        if ipw.sum() <= 0 or robust.sum() <= 0:
            with located(self.log):
                raise InputError("the log has no positives where the other policy would test. Give a longer log.")
        variance = positives * (1 - positives / np.maximum(tests, 1))

        def interval(value: float, influence: np.ndarray) -> tuple[float, float, float]:
            """`influence` is how much one more positive in each cell would move the value."""
            pools = np.bincount(np.arange(len(tests)) % self.blocks, (influence**2 * variance).sum(1))
            spread = np.exp(ndtri((1 + CONFIDENCE) / 2) * np.sqrt(pools).sum() / value)
            return value, value / spread, value * spread

        # A positive also moves the model, and so the estimate for nearby periods that the weights do not correct.
        modelled = weight + is_near @ ((target - weight * tests) / (is_near @ tests + _SHRINKAGE))
        gain_ipw, gain_robust = positives[is_supported].sum() / ipw.sum(), positives.sum() / robust.sum()
        estimates = {
            "gain_ipw": interval(gain_ipw, (is_supported - gain_ipw * weight) / ipw.sum()),
            "gain_doubly_robust": interval(gain_robust, (1 - gain_robust * modelled) / robust.sum()),
            "other_ipw": interval(ipw.sum(), weight),
            "other_doubly_robust": interval(robust.sum(), modelled),
        }
        values = {name: found[0] for name, found in estimates.items()} | {
            "found": positives.sum(),
            "other_direct": (target * model).sum(),
            "unsupported": target[~is_supported].sum() / target.sum(),
        }
        curves = {"logged": positives, "other, inverse propensity": ipw, "other, doubly robust": robust}
        course = {name: found.sum(1).cumsum() for name, found in curves.items()}
        tables = {
            "metrics": pl.DataFrame({name: float(values[name]) for name in _MEANINGS}),
            "intervals": pl.DataFrame([{"metric": name, "low": e[1], "high": e[2]} for name, e in estimates.items()]),
            "course": pl.DataFrame({"day": np.arange(len(tests)) * log.period_days, **course}),
        }
        labels = {name: name for name in curves}
        panel = Lines(title="Positives so far", table="course", x="day", y=labels, x_label="day", y_label="positives")
        words = "The log has {:.3g} times the positives of the other policy (95% interval {:.3g} to {:.3g})."
        finding = Text(title="Finding", note=words.format(*estimates["gain_doubly_robust"]))
        return Result(tables, title="A log against another policy", panels=(finding, panel), meanings=_MEANINGS)


def _from_rows(rows: pl.DataFrame) -> tuple[Log, np.ndarray]:
    refuse_rows(rows, pl.col("positives") > pl.col("tests"), "there are more positives than tests", "positives")
    refuse_rows(rows, pl.col("tests") > pl.col("arrivals"), "there are more tests than arrivals", "tests")
    refuse_rows(rows, ~pl.struct("date", "type", "site").is_first_distinct(), "its date, type and site are repeated")
    rows = rows.with_columns(day=(pl.col("date") - pl.min("date")).dt.total_days())
    refuse_rows(rows, pl.col("day") >= _MOST_DAYS, f"a log may span {_MOST_DAYS:,} days. Check the dates", "date")
    arrivals, tests, positives = tally(rows, rows["day"], ("arrivals", "tests", "positives"))
    log = Log(rows["type"].unique().sort().to_list(), arrivals, tests, positives, 1)
    if "target" in rows.columns:
        is_bad = ~pl.col("target").is_between(0, pl.col("arrivals"))
        refuse_rows(rows, is_bad, "this must be from 0 to the arrivals", "target")
        return log, tally(rows, rows["day"], ("target",))[0].sum(2)
    if "score" not in rows.columns:
        return log, _in_proportion(log, np.ones(tests.shape[:2]))
    refuse_rows(rows, pl.col("score") < 0, "a score cannot be negative", "score")
    is_other = pl.col("score") != pl.col("score").first().over("date", "type")
    refuse_rows(rows, is_other, "a type has one score a day, at every site", "score")
    return log, _in_proportion(log, tally(rows, rows["day"], ("score",))[0].max(2))


def _in_proportion(log: Log, scores: np.ndarray) -> np.ndarray:
    """Each site spends what it spent in the log."""
    periods = zip(scores, log.arrivals, log.tests.sum(1), strict=True)
    return np.array([expected_in_proportion(*period).sum(1) for period in periods])
