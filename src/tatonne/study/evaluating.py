"""Running a batch of settings and reducing each to a row. This is all that a worker does."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tatonne.core.errors import InputError, located, suggest
from tatonne.core.plan import Experiment
from tatonne.core.result import combine
from tatonne.core.spec import Spec
from tatonne.scenario.reading import RawScenario, Scenario, open_scenario, read, refresh_parts
from tatonne.scenario.running import run_plans, validate
from tatonne.study.ranges import Axes, Setting, setting_at
from tatonne.study.rows import Row, failure, row_of

_LANES = 256
_PLAIN_LANES = 16
"""Plain Python gains nothing from a wide batch, and narrow ones keep every core busy."""


class Subject(NamedTuple):
    """A scenario under study."""

    written: RawScenario
    changes: Mapping[str, object]
    """The caller's. They win over those of the scenario's cases, so they are kept to be applied to each."""

    def read(self, setting: Mapping[str, object]) -> Scenario:
        return read(self.written._replace(source=""), {**self.changes, **setting})

    def changed(self, changes: Mapping[str, object]) -> "Subject":
        return Subject(self.written, {**self.changes, **changes})


def measuring(metrics: Sequence[str]) -> dict[str, object]:
    """The changes that some metrics need. Exploitability is costly, and so is measured only where it is named."""
    is_wanted = any(metric.startswith("exploitability") for metric in metrics)
    return {"training.exploitability": True} if is_wanted else {}


def prepare(
    scenario: object, agents: Sequence[object] | None, changes: Mapping[str, object], metrics: Sequence[str] = ()
) -> tuple[Subject, Scenario]:
    """The scenario to vary, and its validated self. No series is recorded, and these `metrics` are measured."""
    written = open_scenario(scenario)
    given = {key: value for key, value in {"agents": agents, **changes}.items() if value is not None}
    given = {**measuring(metrics), **given}
    base = read(written, given)
    refresh_parts([case.plan for case in base.cases])
    if not any(isinstance(case.plan.world, Experiment) for case in base.cases):
        given["record.points"] = 0
    return Subject(written, given), base


def require_metrics(subject: Subject, base: Scenario, axes: Axes, metrics: Sequence[str]) -> None:
    """Refuse a metric that the scenario does not give. Plain Python must run once to name its own."""
    if not metrics:
        return
    with located(base.source):
        by_case = validate(base)
        if None in by_case.values():
            (middle,) = evaluate(subject, [setting_at(axes, [0.5] * len(axes))])
            known = list(middle.metrics or metrics)
        else:
            first, *others = by_case
            known = list(by_case[first] or ())
            for case in others:
                known += [f"{case}: {name}" for name in by_case[case] or ()]
        for metric in metrics:
            if metric not in known:
                raise InputError(f"unknown metric {metric!r}. {suggest(metric, known)}")


def check_axes(subject: Subject, axes: Axes) -> None:
    """Refuse a field that does not exist. A value that is merely out of range fails its own setting alone."""
    middle = {path: axis.at(0.5) for path, axis in axes.items()}
    with located(subject.written.source):
        for path, axis in axes.items():
            errors = []
            for others, place in product(({}, middle), (0.5, 0, 1)):
                try:
                    validate(subject.read({path: axis.at(place)} | others))
                    break
                except InputError as error:
                    errors.append(error)
            else:
                raise errors[0]


def is_plain(scenario: Scenario) -> bool:
    """Whether any of it is plain Python, which holds the interpreter's lock and may use global random numbers."""
    parts = (part for case in scenario.cases for part in case.plan.parts)
    return not all(getattr(part, "compiled", isinstance(part, Spec)) for part in parts)


def batch_size(base: Scenario) -> int:
    """Settings to a batch: enough to fill the engine's lanes, or one where each runs itself."""
    if any(isinstance(case.plan.world, Experiment) for case in base.cases):
        return 1
    return max((_PLAIN_LANES if is_plain(base) else _LANES) // (base.document.seeds * len(base.cases)), 1)


def evaluate(subject: Subject, settings: Sequence[Setting]) -> list[Row]:
    """A row for each setting. One that fails gets its cause, and spoils no other."""
    rows: dict[int, Row] = {}
    scenarios: dict[int, Scenario] = {}
    for place, setting in enumerate(settings):
        try:
            scenarios[place] = subject.read(setting)
        except InputError as error:
            rows[place] = failure(error)
    try:
        results = iter(run_plans([case.plan for scenario in scenarios.values() for case in scenario.cases], workers=1))
        for number, (place, scenario) in enumerate(scenarios.items()):
            by_case = {case.name: next(results) for case in scenario.cases}
            result = by_case[""] if "" in by_case else combine(by_case)
            rows[place] = row_of(result, scenario.document.checks, with_meanings=number == 0)
    except Exception as error:
        return [failure(error)] if len(settings) == 1 else [evaluate(subject, [setting])[0] for setting in settings]
    return [rows[place] for place in range(len(settings))]
