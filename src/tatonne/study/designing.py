"""Designing a mechanism: the setting with the best objective among those that pass every check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.checks import Check
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.panels import Lines, Panel, Table
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result, combine
from tatonne.core.spec import Spec, explained
from tatonne.core.statistics import estimate
from tatonne.scenario.running import run_scenario, validate
from tatonne.study.evaluating import Row, batch_size, check_axes, prepare
from tatonne.study.ranges import axes_of
from tatonne.study.searching import fresh_seeds, in_words, search
from tatonne.study.tabulating import column_of, table_of
from tatonne.study.workers import runner

_BRIEF_DEVIATION = 60  # rounds
_FEW_SEEDS = 4


class Goal(Spec):
    """A scenario's `[design]` table."""

    maximise: str | None = None
    minimise: str | None = None
    candidates: int = 256
    checks: list[Check] = Field(default_factory=list)
    """To hold as well as the scenario's own."""


def design(
    scenario: Any,
    vary: Mapping[str, Any] | None = None,
    *,
    agents: Sequence[Any] | None = None,
    maximise: str | None = None,
    minimise: str | None = None,
    candidates: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """Search, then judge the winner against the scenario as written on new seeds. `result.scenario` is the winner."""
    began = perf_counter()
    subject, base = prepare(scenario, agents, {"steps": steps, "seeds": seeds, "seed": seed, **(set or {})})
    with located(base.source), explained("design"):
        goal = Goal.model_validate(base.document.design)
    goal = goal.replace(maximise=maximise, minimise=minimise) if maximise or minimise else goal
    objective, sign = goal.maximise or goal.minimise or "", 1 if goal.maximise else -1
    if bool(goal.maximise) == bool(goal.minimise):
        raise InputError("give one of --maximise METRIC and --minimise METRIC, or a [design] table in the scenario.")
    checks = [*base.document.checks, *goal.checks]
    subject = subject.changed({"checks": checks}).measuring(objective)
    if base.document.compare:
        raise InputError(f"{base.source}: design needs one case. Remove the [compare] tables.")
    if (known := validate(subject.read({}))[""]) is not None and objective not in known:
        raise InputError(f"unknown metric {objective!r}. {suggest(objective, known)}")
    axes = axes_of(vary or base.document.vary)
    check_axes(subject, axes)

    def rank(row: Row) -> tuple[float, ...]:
        """Fewest checks broken, then by least, then the best objective."""
        if row["error"]:
            return (np.inf,)
        if objective not in row["metrics"]:
            raise InputError(f"unknown metric {objective!r}. {suggest(objective, row['metrics'])}")
        broken = [margin for verdict, _, margin in row["checks"].values() if verdict != "pass"]
        return len(broken), -sum(broken), np.nan_to_num(-sign * row["metrics"][objective][0], nan=np.inf)

    with runner(subject, workers, cluster) as run:
        settings, rows = search(run, axes, rank, candidates or goal.candidates, batch_size(base))

    # The search flatters whatever it picks, so only new seeds can confirm it.
    fresh = fresh_seeds(base) | {"record.points": base.document.record.points}
    attempts = [settings[i] for i in _shortlist(rows, rank)]
    for tries, winner in enumerate(attempts, 1):  # noqa: B007
        if (confirmed := run_scenario(designed := subject.read(winner | fresh), workers)).passed:
            break
    original = subject.read(fresh)
    cases = {"designed": (designed, confirmed), "as written": (original, run_scenario(original, workers))}
    result = combine({name: _with_exploitability(s.cases[0].plan, r, workers) for name, (s, r) in cases.items()})
    bound: dict[str, Any] = {"at_least" if sign > 0 else "at_most": 0}
    gain = Check(name="it does better than the scenario as written", metric=objective, minus_case="as written", **bound)
    result = replace(result, checks=()).checked([*(check.replace(case="designed") for check in checks), gain])

    table = table_of(settings, rows).with_columns(passes=pl.Series([rank(row)[0] == 0 for row in rows]))
    column = column_of(objective, axes)
    outcome = (
        "Confirmed on new seeds" if confirmed.passed else "No candidate passed every check on new seeds. The nearest"
    )
    return replace(
        result,
        title=f"Design: {base.document.title or 'untitled'}",
        description=f"{outcome}: {in_words(winner)}. {len(rows)} candidates were tried, and {tries} put to new seeds.",
        scenario=designed.resolved(),
        panels=(*_frontiers(table, column, [column_of(check.metric, axes) for check in checks]), *result.panels),
        tables={**result.tables, "candidates": table, "leaders": table.select(*axes, column, "passes").head(10)},
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )


def _shortlist(rows: Sequence[Row], rank: Any) -> list[int]:
    """The best, then ever safer ones: near neighbours of a winner on a constraint's edge would fail as it did."""
    passing = sum(rank(row)[0] == 0 for row in rows)
    return sorted({int(share * passing) for share in (0, 0.15, 0.5)})


def _with_exploitability(plan: Plan, result: Result, workers: int | None) -> Result:
    """In a world that names a responder, it is given unasked: as the mean of a few seeds, since each is costly."""
    if isinstance(plan.world, Experiment) or not plan.agents or plan.training.exploitability is not None:
        return result
    if not hasattr(plan.world, "responder") or plan.world.responder(plan.agents[0]) is None:
        return result
    # Imported here, since its learners take a noticeable time to load.
    from tatonne.training.exploitability import MEANINGS, exploitability
    from tatonne.training.running import trained

    brief = plan.training.replace(deviation=plan.training.deviation or _BRIEF_DEVIATION)
    few = trained(replace(plan, seeds=min(plan.seeds, _FEW_SEEDS), training=brief), workers)
    found = {name: estimate(by_seed) for name, by_seed in exploitability(few, workers)[0].items()}
    metrics = result.tables["metrics"].with_columns(**{name: own.value for name, own in found.items()})
    intervals = pl.DataFrame([{"metric": name, "low": own.low, "high": own.high} for name, own in found.items()])
    tables = {**result.tables, "metrics": metrics, "intervals": intervals}
    return replace(result, tables=tables, meanings={**result.meanings, **MEANINGS})


def _frontiers(table: pl.DataFrame, objective: str, checked: Sequence[str]) -> list[Panel]:
    against = dict.fromkeys(column for column in checked if column != objective and column in table)
    shared: dict[str, Any] = {"table": "candidates", "y": {objective: objective}, "y_label": objective, "by": "passes"}
    note = "Each point is a candidate, coloured by whether it passed every check on the search's seeds."
    return [
        Table(title="The best candidates, on the search's seeds", table="leaders", wide=True),
        *(
            Lines(title=f"{objective} against {x}", note=note, x=x, x_label=x, style="points", **shared)
            for x in against
        ),
    ]
