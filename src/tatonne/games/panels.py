"""The report of a learning run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.numbers import counted
from tatonne.core.panels import HeatMap, Lines, Panel, Table
from tatonne.core.plan import Plan
from tatonne.core.result import Result
from tatonne.games import conclusions
from tatonne.games.criteria import CRITERIA, TOLERANCE, criterion_checks
from tatonne.games.match import Lineup, Match
from tatonne.games.measures import MEANINGS
from tatonne.games.moments import log_spaced
from tatonne.games.normal_form import NormalForm, marginals
from tatonne.games.payoff_panels import with_rewards
from tatonne.games.simplex import Points, simplex
from tatonne.games.solvers.bimatrix import extreme_equilibria

_PATH_POINTS = 800
_MOST_CELLS_DRAWN = 400
_MOST_ACTIONS_TO_SOLVE = 8
_MOST_CELLS_READ = 20_000_000
"""Each point of a path reads the whole table."""


def _curves(result: Result, titles: dict[str, str]) -> list[Panel]:
    columns = result.tables["series"].columns if "series" in result.tables else []
    panels: list[Panel] = []
    for measure, title in titles.items():
        lines = {name: name.partition(".")[2] or name for name in columns if name.partition(".")[0] == measure}
        meaning = MEANINGS[measure]
        label = f"{meaning.label} ({meaning.unit or 'payoff units'})"
        axes: dict[str, Any] = {"x": "step", "x_label": "round", "y_label": label}
        if lines:
            panels.append(Lines(title=title, note=f"{meaning.meaning}.", table="series", y=lines, log_x=True, **axes))
    return panels


def present_stochastic(result: Result, lineup: Lineup, names: Sequence[str], plan: Plan) -> Result:
    """Add the answer, the game's rewards and the learning curves."""
    result = result.answered(conclusions.of_policies(result, names, counted(plan.steps, "step")))
    result = with_rewards(result, lineup.game, names)
    titles = {"exploitability": "Exploitability", "value": "True values", "estimate": "The learners' estimates"}
    return result.with_panels(*_curves(result, titles))


def present_repeated(result: Result, lineup: Lineup, names: Sequence[str], plan: Plan) -> Result:
    """Add the answer, the game's table, the verdict on each criterion, and the paths and curves of learning."""
    result = with_rewards(result.answered(conclusions.of_repeated(result, names, plan.steps)), lineup.game, names)
    verdicts = [check.judge(result) for criterion in CRITERIA for check in criterion_checks(criterion, names)]
    criteria = pl.DataFrame([{"criterion": v.name, "verdict": v.verdict, "gap": f"{v.value:.1%}"} for v in verdicts])
    note = f"In this match alone. A gap is a share of the payoff range, and passes below {TOLERANCE:.0%}."
    result = result.with_panels(Table(title="The field's criteria", note=note, table="criteria"), criteria=criteria)
    if plan.record.points:
        result = _with_first_seed(result, lineup, names, plan)
    titles = {"regret": "Regret", "exploitability": "Exploitability", "payoff": "Payoffs", "swap_regret": "Swap regret"}
    return result.with_panels(*_curves(result, titles))


def _with_first_seed(result: Result, lineup: Lineup, names: Sequence[str], plan: Plan) -> Result:
    """Replay the first seed, pausing often enough to draw its path."""
    stage, match = lineup.game.require_stage(), Match(lineup, plan.seed)
    count = max(10, min(_PATH_POINTS, _MOST_CELLS_READ // stage.payoffs[0].size))
    moments = log_spaced(1, plan.steps, count)
    strategies, frequencies = [], []
    for _ in match.pausing(moments):
        strategies.append(match.strategies())
        frequencies.append(marginals(match.counts / match.steps))
    is_small = len(stage.shape) == 2 and max(stage.shape) <= _MOST_ACTIONS_TO_SOLVE
    equilibria = [each.profile for each in extreme_equilibria(stage)] if is_small else []
    tables, panels = [], list[Panel]()
    for player, name in enumerate(names):
        own = ([profile[player] for profile in profiles] for profiles in (strategies, frequencies, equilibria))
        points = Points(*(np.array(each, float).reshape(-1, stage.shape[player]) for each in own))
        panels.append(simplex(f"Path of {name}, first seed", stage.actions[player], moments, points))
        columns = {"step": np.repeat(moments, stage.shape[player]), "action": stage.actions[player] * len(moments)}
        shares = {"strategy": points.strategy.ravel(), "frequency": points.frequency.ravel()}
        tables.append(pl.DataFrame(columns | shares).with_columns(agent=pl.lit(name)))
    result = result.with_panels(*panels, paths=pl.concat(tables))
    if len(names) != 2 or stage.payoffs[0].size > _MOST_CELLS_DRAWN:
        return result
    return _with_joint_play(result, stage, names, match.counts / match.steps)


def _with_joint_play(result: Result, stage: NormalForm, names: Sequence[str], joint: np.ndarray) -> Result:
    rows, columns = ([f"{i + 1}. {name}" for i, name in enumerate(actions)] for actions in stage.actions)
    table = pl.DataFrame({"row": np.repeat(rows, len(columns)), "column": columns * len(rows), "share": joint.ravel()})
    labels: dict[str, Any] = {"x_label": names[1], "y_label": names[0], "z_label": "share of rounds", "percent": True}
    panel = HeatMap(title="Joint play, first seed", table="joint", x="column", y="row", z="share", **labels)
    return result.with_panels(panel, joint=table)
