"""What a study keeps of each setting that it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from tatonne.core.checks import VERDICTS, Check, Outcome
from tatonne.core.errors import InputError
from tatonne.core.panels import Metric
from tatonne.core.result import Result
from tatonne.core.statistics import Estimate

_UNDEFINED_MARGIN = -2.0
"""As low as that of any metric that has a value, which is never further out than twice the scale."""
_SMALLEST_SCALE = 1e-30
_LONGEST_ERROR = 500  # characters


class Judged(NamedTuple):
    """How one check came out at one setting."""

    verdict: Outcome
    value: float
    margin: float
    """How far inside its bounds the value lies, as a share of their size. It is negative outside them."""


@dataclass(frozen=True)
class Row:
    """One setting's metrics and verdicts, or why it could not run."""

    metrics: dict[str, Estimate] = field(default_factory=dict)
    """Those of a compared case other than the first are named `CASE: METRIC`."""
    checks: dict[str, Judged] = field(default_factory=dict)
    meanings: dict[str, Metric] = field(default_factory=dict)
    """Only the first row of a batch that ran has them."""
    error: str | None = None

    @property
    def passed(self) -> bool:
        """Whether it ran, and every check passed."""
        return self.error is None and all(check.verdict == "pass" for check in self.checks.values())

    def value(self, metric: str) -> float:
        """A metric's mean, or NaN if it has none."""
        return self.metrics[metric].value if metric in self.metrics else np.nan


ROWS = TypeAdapter(list[Row], config=ConfigDict(ser_json_inf_nan="constants", defer_build=True))
"""Writes a batch's rows as JSON, and reads them back."""


def row_of(result: Result, checks: list[Check], with_meanings: bool) -> Row:
    """All that a study needs of one setting's result."""
    metrics, meanings = {}, {}
    for index, case in enumerate(result.cases):
        for name, found in result.metrics_of(case).items():
            column = f"{case}: {name}" if index else name
            metrics[column] = found
            if with_meanings and name in result.meanings:
                meanings[column] = _in_case(result.meanings[name], case)
    judged: dict[str, Judged] = {}
    for check in checks:
        # Checks that share a name are one column, which holds the worst of them.
        own = _judged(check, result)
        judged[check.name] = min(judged.get(check.name, own), own, key=_safety)
    return Row(metrics, judged, meanings)


def _in_case(metric: Metric, case: str) -> Metric:
    return metric.replace(label=f"{metric.label} with “{case}”") if case and metric.label else metric


def _safety(judged: Judged) -> tuple[int, float]:
    return VERDICTS.index(judged.verdict), judged.margin


def _judged(check: Check, result: Result) -> Judged:
    found = check.judge(result)
    scale = max(abs(check.at_least or 0), abs(check.at_most or 0), abs(found.value), _SMALLEST_SCALE)
    values = [found.low, found.high] if check.statistic == "every" else [found.value]
    margin = check.margin(np.array(values)).min() / scale
    return Judged(found.verdict, found.value, float(margin) if np.isfinite(margin) else _UNDEFINED_MARGIN)


def failure(error: Exception) -> Row:
    """The row of a setting that could not run."""
    is_explained = isinstance(error, InputError)
    return Row(error=str(error) if is_explained else f"{type(error).__name__}: {error}"[:_LONGEST_ERROR])


def meanings_in(rows: list[Row]) -> Mapping[str, Metric]:
    """The meaning of each metric that some rows have."""
    return {name: meaning for row in rows for name, meaning in row.meanings.items()}
