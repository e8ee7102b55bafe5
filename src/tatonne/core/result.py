"""What every run gives back: tidy tables, verdicts, and the panels that show them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl

from tatonne.core import kinds
from tatonne.core.checks import Check, Verdict
from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.core.numbers import capitalised, is_fraction, spoken, with_unit
from tatonne.core.panels import Lines, Metric, Panel, name_in_words
from tatonne.core.statistics import Estimate, estimate, of_share, proportion

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from tatonne.learners.trained import Policy

KEYS = ("case", "seed", "step", "agent")
"""The columns that label a table's rows, and are not metrics or signals."""
_COLUMN_FIELDS = ("x", "y", "z", "by", "band", "frame")
_REWARDS = {
    "reward": Metric(meaning="An agent's mean reward for a step.", label="reward per step", better="higher"),
    "return": Metric(meaning="An agent's mean reward for an episode.", label="reward per episode", better="higher"),
}


@dataclass(frozen=True, repr=False)
class Result:
    """What a run found: its answer, its metrics, each check's verdict, and the tables behind them.

    The table `metrics` has a row for each seed, or one row and no `seed` column when the result is exact. An exact
    result may give some metrics intervals of its own, in a table `intervals` (metric, low, high). When a scenario
    compares cases, every table has a `case` column.

    Example:
        >>> import polars as pl
        >>> from tatonne import Check, Result
        >>> result = Result({"metrics": pl.DataFrame({"seed": [0, 1, 2], "profit": [9.0, 10.0, 11.0]})})
        >>> result.quote("profit", interval=True)
        '10 (95% interval 7.52 to 12.5)'
        >>> result.checked([Check(name="it pays", metric="profit", at_least=0)]).passed
        True
    """

    tables: Mapping[str, pl.DataFrame]
    """By name. There is always `metrics`; a simulation also has `series` and `agent_series`."""
    title: str = ""
    description: str = ""
    """What was run. The report gives it after the answer."""
    panels: tuple[Panel, ...] = ()
    """The charts and tables of the report."""
    meanings: Mapping[str, Metric] = field(default_factory=dict)
    """By metric."""
    checks: tuple[Verdict, ...] = ()
    """How each check came out."""
    scenario: Mapping[str, Any] = field(default_factory=dict)
    """The settings that produced it, with defaults filled in."""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The time taken, by phase."""
    answer: str = ""
    """What was found, in a few sentences. The report opens with it."""

    @cached_property
    def _by_case(self) -> dict[str, pl.DataFrame]:
        table = self.tables["metrics"]
        if "case" not in table.columns:
            return {"": table}
        return {str(case): rows for (case,), rows in table.partition_by("case", as_dict=True).items()}

    @property
    def cases(self) -> list[str]:
        """The cases' names; one empty name if nothing is compared."""
        return list(self._by_case)

    @property
    def exact(self) -> bool:
        """Whether the metrics were solved for, and so have no sampling error."""
        return "seed" not in self.tables["metrics"].columns

    @property
    def metric_names(self) -> list[str]:
        """The names of the metrics, in their own order."""
        return [name for name in self.tables["metrics"].columns if name not in KEYS]

    @property
    def metrics(self) -> dict[str, Estimate]:
        """Each metric's mean and 95% interval, in the first case."""
        return self.metrics_of(self.cases[0])

    def metrics_of(self, case: str) -> dict[str, Estimate]:
        """Each metric's mean and 95% interval in one case.

        Args:
            case: One of `cases`.

        Returns:
            By metric, an estimate with a `value`, a `low` and a `high`.
        """
        given = [name for name in self.metric_names if self._rows(case)[name].count()]
        return {name: self._estimate(name, case) for name in given}

    @cached_property
    def _given_intervals(self) -> dict[tuple[str, str], dict[str, float]]:
        rows = self.tables["intervals"].iter_rows(named=True) if "intervals" in self.tables else ()
        return {(row["metric"], row.get("case", "")): {"low": row["low"], "high": row["high"]} for row in rows}

    def _estimate(self, metric: str, case: str) -> Estimate:
        return replace(self._mean(metric, case), **self._given_intervals.get((metric, case), {}))

    def _mean(self, metric: str, case: str) -> Estimate:
        samples = self.samples(metric, case)
        if self.is_yes_or_no(metric, case):
            return proportion(samples.mean(), len(samples))
        # A solver's one answer has no sampling error; one seed of a simulation has an unknown one.
        return self.within_reach(metric, case, estimate(samples, "every" if self.exact else "mean"))

    def within_reach(self, metric: str, case: str, found: Estimate) -> Estimate:
        """Cut off the part of an interval that a share cannot reach.

        Args:
            metric: The metric's name.
            case: One of `cases`.
            found: An estimate of that metric in that case.

        Returns:
            The estimate: between 0 and 1, if the metric is a fraction whose every sample lies there.
        """
        return of_share(found, self.samples(metric, case)) if is_fraction(self.meanings.get(metric)) else found

    def quote(self, metric: str, case: str | None = None, *, interval: bool = False) -> str:
        """A metric's mean as it would be said in a sentence, such as "96.2%" or "27.5 million dollars".

        Args:
            metric: Its name.
            case: By default, the first.
            interval: Whether to add the 95% interval in brackets, where there is one.

        Returns:
            The words, or "undefined" if the metric has no value.
        """
        case = self.cases[0] if case is None else case
        found, meaning = self._estimate(metric, case), self.meanings.get(metric)
        words = spoken(found.value, meaning)
        low, high = (spoken(end, meaning, unit=False) for end in (found.low, found.high))
        has_interval = math.isfinite(found.high - found.low) and low != high
        return f"{words} (95% interval {low} to {high})" if interval and has_interval else words

    def answered(self, answer: str) -> "Result":
        """This result with the sentences that its report opens with.

        Args:
            answer: What the run found, with its figures, as its reader would say it. `quote` gives the figures.

        Returns:
            A copy that has this `answer`.
        """
        return replace(self, answer=answer)

    def is_yes_or_no(self, metric: str, case: str) -> bool:
        """Tell whether a metric is the odds of an event, which get a binomial interval.

        Args:
            metric: The metric's name.
            case: One of `cases`.

        Returns:
            Whether every seed gave 0 or 1, other than by a known quantity's happening to stay at one of them.
        """
        samples, known = self.samples(metric, case), self.meanings.get(metric)
        if self.exact or len(samples) < 2 or not ((samples == 0) | (samples == 1)).all():
            return False
        return known is None or known.yes_or_no or samples.min() < samples.max()

    def samples(self, metric: str, case: str | None = None) -> np.ndarray:
        """A metric's value in every seed.

        Args:
            metric: The metric's name.
            case: One of `cases`; by default the first.

        Returns:
            One value for each seed, in order.
        """
        rows = self._rows(self.cases[0] if case is None else case)
        if metric not in rows.columns:
            raise InputError(f"unknown metric {metric!r}. {suggest(metric, self.metric_names)}")
        return rows[metric].cast(pl.Float64).to_numpy()

    def _rows(self, case: str) -> pl.DataFrame:
        if case not in self._by_case:
            raise InputError(f"no case {case!r}. {suggest(case, self.cases)}")
        return self._by_case[case]

    @property
    def policies(self) -> dict[str, "Policy"]:
        """What each group of learners learnt, by its name, in the first case."""
        return self.policies_of(None)

    def policies_of(self, case: str | None) -> dict[str, "Policy"]:
        """What each group of learners learnt in one case.

        Args:
            case: One of `cases`; None for the first.

        Returns:
            A frozen policy for each group, by the group's name.
        """
        policy: Any = kinds.find("agent", "policy")
        return policy.all_in(self.tables, case)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(check.verdict == "pass" for check in self.checks)

    def checked(self, checks: Sequence[Check]) -> "Result":
        """Judge more checks, without running again.

        Args:
            checks: The properties to judge.

        Returns:
            A copy that has their verdicts after its own.
        """
        return replace(self, checks=(*self.checks, *(check.judge(self) for check in checks)))

    def with_panels(self, *panels: Panel, **tables: pl.DataFrame) -> "Result":
        """Add to the report.

        Args:
            *panels: Charts, tables or text, from `tatonne.panels`.
            **tables: Any new tables that they read, by name.

        Returns:
            A copy that has them after its own.
        """
        return replace(self, panels=(*self.panels, *panels), tables={**self.tables, **tables})

    def require_drawable(self) -> None:
        """Refuse a panel that names a table or a column that is not here."""
        for panel in self.panels:
            if not isinstance(panel, get_args(get_args(Panel)[0])):
                raise InputError(f"{brief(panel)} is not a panel.")
            for part in (panel, *getattr(panel, "beside", ())):
                with located(f"panel {part.title!r}"):
                    self._require_columns(part)

    def _require_columns(self, panel: Panel) -> None:
        if not hasattr(panel, "table"):
            return
        if panel.table not in self.tables:
            raise InputError(f"there is no table {panel.table!r}. {suggest(panel.table, self.tables)}")
        columns = self.tables[panel.table].columns
        for key in _COLUMN_FIELDS:
            named = getattr(panel, key, None) or ()
            for column in [named] if isinstance(named, str) else named:
                if column not in columns:
                    raise InputError(f"the table {panel.table!r} has no column {column!r}. {suggest(column, columns)}")

    def explained(self, signals: Mapping[str, str | Metric]) -> "Result":
        """Give a meaning to each metric that comes from a signal or from rewards, such as `NAME_end`.

        Args:
            signals: A sentence or a `Metric` for each flow and level, by name.

        Returns:
            A copy with those meanings. Any that it had already are kept.
        """
        given = {name: Metric(meaning=text) if isinstance(text, str) else text for name, text in signals.items()}
        found = {name: _derived(name, _REWARDS | given) for name in self.metric_names}
        return replace(self, meanings={**{name: metric for name, metric in found.items() if metric}, **self.meanings})

    def with_default_panels(self, signals: Mapping[str, str | Metric] = {}) -> "Result":
        """Add a line chart of each recorded series.

        Args:
            signals: A `Metric` for any of them, whose label and unit then name its chart.

        Returns:
            A copy that has the charts after its own panels.
        """
        panels = []
        for table, by in (("series", None), ("agent_series", "agent")):
            names = [name for name in self.tables.get(table, pl.DataFrame()).columns if name not in KEYS]
            for name in names:
                meaning = given if isinstance(given := signals.get(name), Metric) else None
                words = name_in_words(name, meaning)
                labels = {"title": capitalised(words), "x_label": "step", "y_label": with_unit(name, meaning)}
                chart = {"table": table, "x": "step", "y": {name: words}, "by": by, "percent": is_fraction(meaning)}
                panels.append(Lines.model_validate(labels | chart))
        return self.with_panels(*panels)

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints. What is not finite becomes null."""

        def figures(name: str, case: str, found: Estimate) -> dict[str, float]:
            median = float(np.median(self.samples(name, case)))
            return {"mean": found.value, "low": found.low, "high": found.high, "median": median}

        cases = {
            case: {"metrics": {name: figures(name, case, found) for name, found in self.metrics_of(case).items()}}
            for case in self.cases
        }
        summary = {
            "answer": self.answer,
            **cases[self.cases[0]],
            "checks": list(map(asdict, self.checks)),
            "seconds": dict(self.seconds),
        }
        return _finite(summary | ({"cases": cases} if self.cases != [""] else {}))

    def figures(self) -> dict[str, "Figure"]:
        """Every chart as a Plotly figure, by title. Where cases are compared, a title begins with its case."""
        return _notebook().figures(self)

    def figure(self, title: str) -> "Figure":
        """One chart, to restyle or to save, as in `result.figure("Prices").update_yaxes(type="log")`.

        Args:
            title: One of the titles of `figures`, in any letter case.

        Returns:
            A Plotly figure.
        """
        return _notebook().figure(self, title)

    def _ipython_display_(self) -> None:
        _notebook().display(self)

    def _repr_html_(self) -> str:
        return _notebook().framed_report(self)

    def __repr__(self) -> str:
        verdicts = {check.name: check.verdict for check in self.checks}
        return f"Result({self.title!r}, tables={list(self.tables)}, checks={verdicts})"


def _derived(name: str, known: Mapping[str, Metric]) -> Metric | None:
    """The meaning of a signal's mean, of its closing value `NAME_end`, or of one group's `reward.GROUP`."""
    if name in known:
        return known[name]
    if name.endswith("_end") and (whole := _derived(name.removesuffix("_end"), known)):
        label = whole.label and f"{whole.label} at the end"
        return whole.replace(meaning=f"{whole.meaning.removesuffix('.')}, at the end.", label=label)
    kind, _, group = name.partition(".")
    if group and kind in _REWARDS:
        meaning = _REWARDS[kind].meaning.replace("An agent's", f"For {group}, the")
        return _REWARDS[kind].replace(meaning=meaning, label=f"{_REWARDS[kind].label} of {group}")
    return None


def _notebook() -> ModuleType:
    """Drawing is a higher layer's job, but notebooks look for it on the object itself."""
    return import_module("tatonne.report.notebook")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def combine(cases: Mapping[str, Result]) -> Result:
    """One result from those of several cases, which are given by name. A `case` column tells their rows apart."""
    parts: dict[str, list[pl.DataFrame]] = {}
    seconds: dict[str, float] = {}
    for case, result in cases.items():
        for name, table in result.tables.items():
            parts.setdefault(name, []).append(table.select(pl.lit(case).alias("case"), pl.all()))
        for phase, spent in result.seconds.items():
            seconds[phase] = seconds.get(phase, 0) + spent
    return Result(
        tables={name: pl.concat(tables, how="diagonal_relaxed") for name, tables in parts.items()},
        panels=tuple(panel.replace(case=case) for case, result in cases.items() for panel in result.panels),
        meanings={name: meaning for result in cases.values() for name, meaning in result.meanings.items()},
        checks=tuple(replace(check, case=case) for case, result in cases.items() for check in result.checks),
        seconds=seconds,
    )
