"""What another policy would have found, estimated from the log of the one that ran."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.errors import InputError, located
from tatonne.core.panels import Lines, Metric, Panel, Text
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import DataPath, Positive
from tatonne.core.statistics import CONFIDENCE, Estimate
from tatonne.screening.inputs import Reader
from tatonne.screening.logs import periods_apart, read_log, smoothed_prevalence
from tatonne.tables.cells import DateOrder, DecimalMark

_HINDSIGHT_DAYS = 3
_SHRINKAGE = 200.0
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
        panels = _panels(estimates["gain_doubly_robust"], list(curves))
        return Result(tables, title="A log against another policy", panels=panels, meanings=_MEANINGS)


def _panels(gain: Estimate, curves: list[str]) -> tuple[Panel, ...]:
    finding = (
        f"The log has {gain.value:.3g} times the positives of the other policy "
        f"(95% interval {gain.low:.3g} to {gain.high:.3g})."
    )
    labels = {name: name for name in curves}
    return (
        Text(title="Finding", note=finding),
        Lines(title="Positives so far", table="course", x="day", y=labels, x_label="day", y_label="positives"),
    )
