"""What another policy would have found, estimated from the log of the one that ran."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.errors import InputError, located
from tatonne.core.numbers import counted, spoken
from tatonne.core.panels import Lines, Metric
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import DataPath, Positive
from tatonne.core.statistics import CONFIDENCE, Estimate
from tatonne.screening.inputs import Reader
from tatonne.screening.logs import periods_apart, read_log, smoothed_prevalence
from tatonne.tables.cells import DateOrder, DecimalMark

_HINDSIGHT_DAYS = 3  # the model of prevalence pools the results of so many days on either side
_SHRINKAGE = 200.0  # and adds so many tests at the overall rate
_MEANINGS = {
    "gain_ipw": Metric(
        label="gain by inverse propensity",
        meaning="The log's positives as a multiple of the other policy's, on the days and types that it tested enough.",
        better="higher",
    ),
    "gain_doubly_robust": Metric(
        label="doubly robust gain",
        meaning="The log's positives as a multiple of the other policy's, on all days and types.",
        better="higher",
    ),
    "found": Metric(label="positives found", meaning="The positives in the log."),
    "other_ipw": Metric(
        label="other policy's positives, by inverse propensity",
        meaning="What the other policy would have found, on the days and types that the log tested enough.",
    ),
    "other_doubly_robust": Metric(
        label="other policy's positives, doubly robust",
        meaning="What the other policy would have found in all, by a model of prevalence that the log corrects.",
    ),
    "other_direct": Metric(
        label="other policy's positives, by the model",
        meaning="What the other policy would have found, by the model of prevalence alone.",
    ),
    "unsupported": Metric(
        label="share of tests that the log cannot judge",
        meaning="The share of the other policy's tests that fall where the log has too few to reweight.",
        unit="fraction",
    ),
}


class LogEvaluation(Experiment):
    """Estimates what another policy would have found, from the log of the one that ran.

    The other policy is the log's `target` column of tests; or tests in proportion to its `score`; or else is random.
    """

    log: DataPath
    """A table, or a folder of Eva's published data."""
    largest_weight: Positive = 34.7
    """Where the other policy tests more than this many times as much, the log is not used."""
    blocks: Annotated[int, Field(ge=1, le=100)] = 8
    """Periods are pooled modulo this and the pools' deviations added: a bound under autocorrelation. 1 assumes none."""
    dates: DateOrder | None = None
    """How to read 01/02/2024, where the table does not show it."""
    decimal: DecimalMark | None = None
    """The decimal mark, where the table does not show it."""

    def metric_names(self, plan: Plan) -> list[str]:
        if plan.agents:
            raise InputError(
                "agents: this world has none. Remove the [[agents]] blocks, and give the log a score or a target."
            )
        return list(_MEANINGS)

    def run(self, plan: Plan) -> Result:
        log, target = read_log(self.log, Reader(self.dates, self.decimal))
        tests, positives = log.tests.sum(2), log.positives.sum(2)
        is_supported = (tests > 0) & (target <= self.largest_weight * tests)
        weight = is_supported * target / np.maximum(tests, 1)
        is_near = periods_apart(log) * log.period_days <= _HINDSIGHT_DAYS
        model = smoothed_prevalence(log, is_near.astype(float), _SHRINKAGE)
        ipw = weight * positives
        robust = target * model + weight * (positives - tests * model)
        if ipw.sum() <= 0 or robust.sum() <= 0:
            with located(self.log):
                raise InputError("the log has no positives where the other policy would test. Give a longer log.")
        variance = positives * (1 - positives / np.maximum(tests, 1))

        def interval(value: float, influence: np.ndarray) -> Estimate:
            """`influence` is how much one more positive in each cell would move the value."""
            pools = np.bincount(np.arange(len(tests)) % self.blocks, (influence**2 * variance).sum(1))
            spread = np.exp(ndtri((1 + CONFIDENCE) / 2) * np.sqrt(pools).sum() / value)
            return Estimate(value, value / spread, value * spread)

        # A positive also moves the model, and so the estimate for nearby periods that the weights do not correct.
        modelled = weight + is_near @ ((target - weight * tests) / (is_near @ tests + _SHRINKAGE))
        gain_ipw = positives[is_supported].sum() / ipw.sum()
        gain_robust = positives.sum() / robust.sum()
        estimates = {
            "gain_ipw": interval(gain_ipw, (is_supported - gain_ipw * weight) / ipw.sum()),
            "gain_doubly_robust": interval(gain_robust, (1 - gain_robust * modelled) / robust.sum()),
            "other_ipw": interval(ipw.sum(), weight),
            "other_doubly_robust": interval(robust.sum(), modelled),
        }
        values = {name: found.value for name, found in estimates.items()} | {
            "found": positives.sum(),
            "other_direct": (target * model).sum(),
            "unsupported": target[~is_supported].sum() / target.sum(),
        }
        curves = {"logged": positives, "other, inverse propensity": ipw, "other, doubly robust": robust}
        course = {name: found.sum(1).cumsum() for name, found in curves.items()}
        tables = {
            "metrics": pl.DataFrame({name: float(values[name]) for name in _MEANINGS}),
            "intervals": pl.DataFrame(
                [{"metric": name, "low": e.low, "high": e.high} for name, e in estimates.items()]
            ),
            "course": pl.DataFrame({"day": np.arange(len(tests)) * log.period_days, **course}),
        }
        labels = {name: name for name in curves}
        chart = Lines(
            title="Positives so far", table="course", x="day", y=labels, x_label="day", y_label="positives", wide=True
        )
        result = Result(tables, title="A log against another policy", panels=(chart,), meanings=_MEANINGS)
        return result.answered(_answer(result))


def _answer(result: Result) -> str:
    gain = result.metrics["gain_doubly_robust"]
    words = (
        f"The logged tests found {counted(int(result.metrics['found'].value), 'positive')}, where the other policy "
        f"would have found about {result.quote('other_doubly_robust')}. That is {spoken(gain.value)} times as many "
        f"(95% interval {spoken(gain.low)} to {spoken(gain.high)})"
    )
    words += ", so the log cannot tell which policy is better." if gain.low <= 1 <= gain.high else "."
    if result.metrics["unsupported"].value:
        words += f" The log has too few tests to judge {result.quote('unsupported')} of the other policy's."
    return words
