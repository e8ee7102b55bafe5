"""Designing a mechanism: the setting with the best objective among those that pass every check."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.checks import Check
from tatonne.core.cores import meanwhile
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.numbers import capitalised, counted
from tatonne.core.panels import Lines, Panel, Table, name_in_words
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import quietly
from tatonne.core.result import Result, combine
from tatonne.core.spec import Spec, explained
from tatonne.core.statistics import estimate
from tatonne.scenario.running import run_scenario, validate
from tatonne.study.deciding import setting_in_words
from tatonne.study.evaluating import batch_size, check_axes, is_plain, measuring, prepare
from tatonne.study.ranges import Axes, Range, Setting, axes_of
from tatonne.study.rows import Row
from tatonne.study.searching import fresh_seeds, search
from tatonne.study.tabulating import column_of, table_of
from tatonne.study.workers import runner

_BRIEF_DEVIATION = 60  # rounds
_FEW_SEEDS = 4
_SHORTLIST = (0, 0.15, 0.5)  # how far down the passing candidates each attempt lies, as a share of them
_LEADERS = 10
_DESIGNED, _AS_WRITTEN = "designed", "as written"


class Goal(Spec):
    """A scenario's `[design]` table."""

    maximise: str | None = None
    """The metric to make as high as possible."""
    minimise: str | None = None
    """Or the one to make as low as possible."""
    candidates: int = 256
    """How many settings to try."""
    checks: list[Check] = Field(default_factory=list)
    """To hold as well as the scenario's own."""


def design(
    scenario: object,
    vary: Mapping[str, object] | None = None,
    *,
    agents: Sequence[object] | None = None,
    maximise: str | None = None,
    minimise: str | None = None,
    candidates: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """Search a scenario's fields for the best objective among the settings that pass every check.

    Agents learn afresh under each candidate. The winner is then judged on new seeds, against the scenario as written.

    Args:
        scenario: A bundled scenario's name, a TOML file, a scenario as a dict, or a world built in Python.
        vary: For each path, a list of values or `{"low", "high", "log"}`. By default, the `[vary]` table.
        agents: Agents or `Group`s, in place of the scenario's own.
        maximise: The metric to make as high as possible. By default, the `[design]` table names the objective.
        minimise: Or the metric to make as low as possible.
        candidates: How many settings to try. By default, 256.
        steps: The length of each run.
        seeds: How many runs to make of each setting.
        seed: The first run's seed.
        set: Changes to fields, by path, that hold at every setting.
        workers: How many cores to use. By default, all.
        cluster: A Dask scheduler's address, in place of this machine's cores.

    Returns:
        A result with the cases "designed" and "as written". Its `scenario` is the winner, and its table `candidates`
        has every setting that was tried, best first.
    """
    began = perf_counter()
    subject, base = prepare(scenario, agents, {"steps": steps, "seeds": seeds, "seed": seed, **(set or {})})
    with located(base.source), explained("design"):
        goal = Goal.model_validate(base.document.design)
    goal = goal.replace(maximise=maximise, minimise=minimise) if maximise or minimise else goal
    objective, sign = goal.maximise or goal.minimise or "", 1 if goal.maximise else -1
    if bool(goal.maximise) == bool(goal.minimise):
        raise InputError("give one of --maximise METRIC and --minimise METRIC, or a [design] table in the scenario.")
    checks = [*base.document.checks, *goal.checks]
    subject = subject.changed({**measuring([objective]), **subject.changes, "checks": checks})
    if base.document.compare:
        raise InputError(f"{base.source}: design needs one case. Remove the [compare] tables.")
    if (known := validate(subject.read({}))[""]) is not None and objective not in known:
        raise InputError(f"unknown metric {objective!r}. {suggest(objective, known)}")
    axes = axes_of(vary or base.document.vary)
    check_axes(subject, axes)

    def rank(row: Row) -> tuple[float, ...]:
        """Fewest checks broken, then by least, then the best objective."""
        if row.error:
            return (np.inf,)
        if objective not in row.metrics:
            raise InputError(f"unknown metric {objective!r}. {suggest(objective, row.metrics)}")
        broken = [check.margin for check in row.checks.values() if check.verdict != "pass"]
        return len(broken), -sum(broken), np.nan_to_num(-sign * row.value(objective), nan=np.inf)

    # The search flatters whatever it picks, so only new seeds can confirm it.
    fresh = fresh_seeds(base) | {"record.points": base.document.record.points}
    original = subject.read(fresh)

    @quietly()
    def as_written() -> Result:
        return _with_exploitability(original.cases[0].plan, run_scenario(original, workers), workers)

    # It needs the same programs as the winner, so they compile while the search goes on.
    with meanwhile(as_written, overlap=not is_plain(base) and workers != 1) as baseline:
        with runner(subject, workers, cluster) as run:
            settings, rows = search(run, axes, rank, candidates or goal.candidates, batch_size(base))
        for place in _shortlist(rows):
            winner = settings[place]
            designed = subject.read(winner | fresh)
            confirmed = run_scenario(designed, workers)
            if confirmed.passed:
                break
        cases = {_DESIGNED: _with_exploitability(designed.cases[0].plan, confirmed, workers), _AS_WRITTEN: baseline()}
    result = combine(cases)
    claim = {"name": "it does better than the scenario as written", "metric": objective, "minus_case": _AS_WRITTEN}
    gain = Check.model_validate(claim | {"at_least" if sign > 0 else "at_most": 0})
    result = replace(result, checks=()).checked([*(check.replace(case=_DESIGNED) for check in checks), gain])

    table = table_of(settings, rows).with_columns(passes=pl.Series([row.passed for row in rows]))
    column = column_of(objective, axes)
    checked = [column_of(check.metric, axes) for check in checks]
    return replace(
        result,
        title=f"Design: {base.document.title or 'untitled'}",
        answer=_answer(result, objective, winner, confirmed),
        description=f"The search tried {counted(len(rows), 'candidate')}, and the figures are from new seeds.",
        scenario=designed.resolved(),
        panels=(*_search_panels(table, column, axes, checked), *result.panels),
        tables={**result.tables, "candidates": table, "leaders": table.select(*axes, column, "passes").head(_LEADERS)},
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )


def _answer(both: Result, objective: str, winner: Setting, confirmed: Result) -> str:
    chosen = setting_in_words(winner)
    if confirmed.passed:
        found = f"The best design found is {chosen}{', and it passes every check' if confirmed.checks else ''}."
    else:
        found = f"No candidate passed every check on new seeds. The nearest is {chosen}."
    what = capitalised(name_in_words(objective, both.meanings.get(objective)))
    return (
        f"{found} {what} then came to {both.quote(objective, _DESIGNED, interval=True)}, against "
        f"{both.quote(objective, _AS_WRITTEN)} in the scenario as written."
    )


def _shortlist(rows: Sequence[Row]) -> list[int]:
    """The best, then ever safer ones: near neighbours of a winner on a constraint's edge would fail as it did."""
    passing = sum(row.passed for row in rows)
    return sorted({int(share * passing) for share in _SHORTLIST})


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


def _search_panels(table: pl.DataFrame, objective: str, axes: Axes, checked: Sequence[str]) -> Iterator[Panel]:
    """The objective against each field, and against each checked metric, which shows where the two conflict."""
    shared = {"table": "candidates", "y": {objective: objective}, "y_label": objective, "by": "passes"}
    note = "Each point is a candidate, coloured by whether it passed every check on the search's seeds."
    for x in dict.fromkeys([*axes, *checked]):
        if x != objective and x in table:
            is_log = isinstance(axis := axes.get(x), Range) and axis.log
            across = {"title": f"{objective} against {x}", "x": x, "x_label": x, "log_x": is_log}
            yield Lines.model_validate(shared | across | {"note": note, "style": "points"})
    yield Table(title="The best candidates, on the search's seeds", table="leaders", wide=True)
