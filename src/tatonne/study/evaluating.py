"""Running a batch of settings and reducing each to a row. This is all that a worker does."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tatonne.core.checks import VERDICTS
from tatonne.core.errors import InputError, located
from tatonne.core.plan import Experiment
from tatonne.core.result import Result, combine
from tatonne.core.spec import Spec
from tatonne.scenario.reading import Scenario, Written, open_scenario, read, refresh_parts
from tatonne.scenario.running import run_plans, validate
from tatonne.study.ranges import Axes, Setting

Row = dict[str, Any]
"""`error`; or else `metrics` and `checks`, each by name, as (value, low, high) and (verdict, value, margin); and
the metrics' `units`."""
_LANES = 256
_PLAIN_LANES = 16
"""Plain Python gains nothing from a wide batch, and narrow ones keep every core busy."""


class Subject(NamedTuple):
    """A scenario under study."""

    written: Written
    changes: Mapping[str, Any]
    """The caller's. They win over those of the scenario's cases, so they are kept to be applied to each."""

    def read(self, setting: Setting) -> Scenario:
        return read(self.written._replace(source=""), {**self.changes, **setting})

    def changed(self, changes: Mapping[str, Any]) -> "Subject":
        return Subject(self.written, {**self.changes, **changes})

    def measuring(self, *metrics: str) -> "Subject":
        """Exploitability is costly, and so is measured only where it is asked for."""
        is_wanted = any(metric.startswith("exploitability") for metric in metrics)
        return self.changed({"training.exploitability": True}) if is_wanted else self


def prepare(scenario: Any, agents: Any, changes: Mapping[str, Any]) -> tuple[Subject, Scenario]:
    """The scenario to vary, and its validated self. No series is recorded."""
    written = open_scenario(scenario)
    given = {key: value for key, value in {"agents": agents, **changes}.items() if value is not None}
    base = read(written, given)
    refresh_parts([case.plan for case in base.cases])
    if not any(isinstance(case.plan.world, Experiment) for case in base.cases):
        given["record.points"] = 0
    return Subject(written, given), base


def check_axes(subject: Subject, axes: Axes) -> None:
    """Refuse a field that does not exist. A value that is merely out of range fails its own setting alone."""
    middle = {path: axis.at(0.5) for path, axis in axes.items()}
    with located(subject.written.source):
        for path, axis in axes.items():
            errors = []
            for setting in ({path: axis.at(place)} | others for others in ({}, middle) for place in (0.5, 0, 1)):
                try:
                    validate(subject.read(setting))
                    break
                except InputError as error:
                    errors.append(error)
            else:
                raise errors[0]


def is_plain(scenario: Scenario) -> bool:
    """Whether any of it is plain Python, which holds the interpreter's lock and may use global random numbers."""
    parts = (part for case in scenario.cases for part in (case.plan.world, *(g.agent for g in case.plan.agents)))
    return not all(getattr(part, "compiled", isinstance(part, Spec)) for part in parts)


def batch_size(base: Scenario) -> int:
    """Settings to a batch: enough to fill the engine's lanes, or one where each runs itself."""
    if any(isinstance(case.plan.world, Experiment) for case in base.cases):
        return 1
    return max((_PLAIN_LANES if is_plain(base) else _LANES) // (base.document.seeds * len(base.cases)), 1)


def evaluate(subject: Subject, settings: Sequence[Setting]) -> list[Row]:
    """A row for each setting. One that fails gets its cause, and spoils no other."""
    scenarios: list[Any] = []
    for setting in settings:
        try:
            scenarios.append(subject.read(setting))
        except InputError as error:
            scenarios.append(error)
    valid = [scenario for scenario in scenarios if isinstance(scenario, Scenario)]
    try:
        results = iter(run_plans([case.plan for scenario in valid for case in scenario.cases], workers=1))
        return [
            _row(s, [next(results) for _ in s.cases]) if isinstance(s, Scenario) else _failure(s) for s in scenarios
        ]
    except Exception as error:
        return [_failure(error)] if len(settings) == 1 else [evaluate(subject, [setting])[0] for setting in settings]


def _failure(error: Exception) -> Row:
    return {"error": str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"[:500]}


def _row(scenario: Scenario, results: list[Result]) -> Row:
    names = [case.name for case in scenario.cases]
    result = combine(dict(zip(names, results, strict=True))) if names != [""] else results[0]
    metrics = {
        f"{case}: {name}" if index else name: [found.value, found.low, found.high]
        for index, case in enumerate(names)
        for name, found in result.metrics_of(case).items()
    }
    checks: dict[str, list[Any]] = {}
    for check in scenario.document.checks:
        verdict = check.judge(result)
        scale = max(abs(check.at_least or 0), abs(check.at_most or 0), abs(verdict.value), 1e-30)
        margin = min(
            check.margin(
                np.array([verdict.low, verdict.high]) if check.statistic == "every" else np.array([verdict.value])
            )
        )
        found = [verdict.verdict, verdict.value, float(np.nan_to_num(margin / scale, nan=-2, neginf=-2))]
        # Checks that share a name are one column, which holds the worst of them.
        checks[check.name] = min(checks.get(check.name, found), found, key=lambda one: (VERDICTS.index(one[0]), one[2]))
    units = {name: meaning.unit for name, meaning in result.meanings.items() if name in metrics}
    return {"error": None, "metrics": metrics, "checks": checks, "units": units}
