"""What every run gives back: tidy tables, verdicts, and the panels that show them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl

from tatonne.core import kinds
from tatonne.core.checks import Check, Verdict
from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.core.numbers import is_fraction, spoken
from tatonne.core.panels import Lines, Metric, Panel
from tatonne.core.statistics import Estimate, estimate, of_share, proportion

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from tatonne.learners.trained import Policy

KEYS = ("case", "seed", "step", "agent")
_OWN_MEANINGS = {"reward": "An agent's mean reward for a step.", "return": "An agent's mean reward for an episode."}


@dataclass(frozen=True, repr=False)
class Result:
    """The `metrics` table has a row for each seed, or one row and no `seed` column when it is exact.

    An exact result may give some metrics intervals of its own, in a table `intervals` (metric, low, high).
    When a scenario compares cases, every table has a `case` column.
    """

    tables: Mapping[str, pl.DataFrame]
    title: str = ""
    description: str = ""
    panels: tuple[Panel, ...] = ()
    meanings: Mapping[str, Metric] = field(default_factory=dict)
    checks: tuple[Verdict, ...] = ()
    scenario: Mapping[str, Any] = field(default_factory=dict)
    """The settings that produced it, with defaults filled in."""
    seconds: Mapping[str, float] = field(default_factory=dict)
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
        return [name for name in self.tables["metrics"].columns if name not in KEYS]

    @property
    def metrics(self) -> dict[str, Estimate]:
        """Each metric's mean and 95% interval, in the first case."""
        return self.metrics_of(self.cases[0])

    def metrics_of(self, case: str) -> dict[str, Estimate]:
        """Each metric's mean and 95% interval in one case."""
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
        """An estimate of a metric, without the part of its interval that a share cannot reach."""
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
        """Whether every seed gave 0 or 1, other than by a known quantity's happening to stay at one of them."""
        samples, known = self.samples(metric, case), self.meanings.get(metric)
        if self.exact or len(samples) < 2 or not ((samples == 0) | (samples == 1)).all():
            return False
        return known is None or known.yes_or_no or samples.min() < samples.max()

    def samples(self, metric: str, case: str | None = None) -> np.ndarray:
        """A metric's value in every seed of a case, by default the first."""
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
        """The same in one case."""
        policy: Any = kinds.find("agent", "policy")
        return policy.all_in(self.tables, case)

    @property
    def passed(self) -> bool:
        return all(check.verdict == "pass" for check in self.checks)

    def checked(self, checks: Sequence[Check]) -> "Result":
        """This result with the verdicts of more checks."""
        return replace(self, checks=(*self.checks, *(check.judge(self) for check in checks)))

    def with_panels(self, *panels: Panel, **tables: pl.DataFrame) -> "Result":
        """This result with more panels, and the tables that they read."""
        return replace(self, panels=(*self.panels, *panels), tables={**self.tables, **tables})

    def require_drawable(self) -> None:
        """Refuse a panel that names a table or a column that is not here."""
        for panel in self.panels:
            if not isinstance(panel, get_args(get_args(Panel)[0])):
                raise InputError(f"{brief(panel)} is not a panel.")
            for part in (panel, *getattr(panel, "beside", ())):
                with located(f"panel {part.title!r}"):
                    self._require_columns(part)

    def _require_columns(self, panel: Any) -> None:
        if not hasattr(panel, "table"):
            return
        if panel.table not in self.tables:
            raise InputError(f"there is no table {panel.table!r}. {suggest(panel.table, self.tables)}")
        columns = self.tables[panel.table].columns
        for named in filter(None, (getattr(panel, key, None) for key in ("x", "y", "z", "by", "band", "frame"))):
            for column in [named] if isinstance(named, str) else named:
                if column not in columns:
                    raise InputError(f"the table {panel.table!r} has no column {column!r}. {suggest(column, columns)}")

    def explained(self, signals: Mapping[str, str]) -> "Result":
        """This result with a meaning for each metric that comes from one of these signals, or from rewards."""

        def meaning(metric: str) -> str | None:
            if metric in signals or metric in _OWN_MEANINGS:
                return {**_OWN_MEANINGS, **signals}[metric]
            if metric.endswith("_end") and (whole := meaning(metric.removesuffix("_end"))):
                return f"{whole.removesuffix('.')}, at the end."
            kind, _, group = metric.partition(".")
            return (
                _OWN_MEANINGS[kind].replace("An agent's", f"For {group}, the")
                if group and kind in _OWN_MEANINGS
                else None
            )

        found = {name: Metric(meaning=text) for name in self.metric_names if (text := meaning(name))}
        return replace(self, meanings={**found, **self.meanings})

    def with_default_panels(self) -> "Result":
        """This result with a line chart of each recorded series."""
        return self.with_panels(
            *(
                Lines(title=name, table=table, x="step", y={name: name}, by=by, x_label="step", y_label=name)
                for table, by in (("series", None), ("agent_series", "agent"))
                if table in self.tables
                for name in self.tables[table].columns
                if name not in KEYS
            )
        )

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints. What is not finite becomes null."""

        def metrics(case: str) -> dict[str, Any]:
            return {
                name: {"mean": e.value, "low": e.low, "high": e.high, "median": np.median(self.samples(name, case))}
                for name, e in self.metrics_of(case).items()
            }

        cases = {case: {"metrics": metrics(case)} for case in self.cases}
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
        """One of `figures`, to restyle or to save, as in `result.figure("Prices").update_yaxes(type="log")`."""
        return _notebook().figure(self, title)

    def _ipython_display_(self) -> None:
        _notebook().display(self)

    def _repr_html_(self) -> str:
        return _notebook().framed_report(self)

    def __repr__(self) -> str:
        verdicts = {check.name: check.verdict for check in self.checks}
        return f"Result({self.title!r}, tables={list(self.tables)}, checks={verdicts})"


def _notebook() -> Any:
    """Drawing is a higher layer's job, but notebooks look for it on the object itself."""
    return import_module("tatonne.report.notebook")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value


def combine(cases: Mapping[str, Result]) -> Result:
    """One result from several, told apart by a `case` column."""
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
