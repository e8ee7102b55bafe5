"""A learning run in which every player uses CFR."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tatonne.core.errors import InputError
from tatonne.core.numbers import counted
from tatonne.core.panels import Lines, Metric
from tatonne.core.plan import Plan
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.games import conclusions
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.learners.cfr import CFR
from tatonne.games.learners.contract import Learner
from tatonne.games.measures import flattened, meanings_of
from tatonne.games.moments import log_spaced
from tatonne.games.trees.cfr import RegretMinimiser
from tatonne.games.trees.picture import tree_picture

_MEANINGS = {
    "exploitability": Metric(
        label="exploitability",
        meaning="Most that one player gains by deviating from the average strategies",
        better="lower",
    ),
    "value": Metric(label="value", meaning="Exact expected payoff of the average strategies", better="higher"),
}


def minimiser_for(tree: ExtensiveForm, learners: Sequence[Learner]) -> RegretMinimiser:
    """CFR as these learners ask, who take the players' seats in order."""
    if len(learners) != len(tree.players):
        raise InputError(f"the game has {len(tree.players)} players, and there are {len(learners)} learners")
    minimisers = [learner for learner in learners if isinstance(learner, CFR)]
    if len(minimisers) < len(learners):
        raise InputError("cfr and cfr-plus can meet only each other. Give one to every player, or use regret-matching")
    if any(learner.explore for learner in learners):
        raise InputError("cfr and cfr-plus weigh every move in every iteration, and do not explore. Remove `explore`")
    return RegretMinimiser(tree.sequence_form, [learner.plus for learner in minimisers])


def measured(minimiser: RegretMinimiser, names: Sequence[str]) -> dict[str, float]:
    """The metrics of the average strategies so far."""
    expected, best = minimiser.form.values(minimiser.average)
    return flattened({"exploitability": max((best - expected).max(), 0), "value": expected}, names)


def learn_tree(tree: ExtensiveForm, minimiser: RegretMinimiser, title: str, names: Sequence[str], plan: Plan) -> Result:
    """Run for `plan.steps` iterations. Nothing is drawn at random, so the result is exact and has no seeds."""
    rows = []
    with progress("Learning", plan.steps) as advance:
        for step in log_spaced(1, plan.steps, max(plan.record.points, 1)):
            done = minimiser.iterations
            minimiser.run_to(step)
            advance(step - done)
            rows.append({"step": step} | measured(minimiser, names))
    series = pl.DataFrame(rows)
    metrics = series.tail(1).drop("step")
    result = Result({"metrics": metrics}, title=title, meanings=meanings_of(metrics.columns, _MEANINGS))
    result = result.answered(conclusions.of_policies(result, names, counted(plan.steps, "iteration")))
    learnt = {at: own.tolist() for at, own in minimiser.form.by_information_set(minimiser.average).items()}
    result = result.with_panels(tree_picture("The game's payoffs, and the learnt play", tree, learnt))
    if not plan.record.points:
        return result
    axes: dict[str, Any] = {"table": "series", "x": "step", "x_label": "iteration", "log_x": True}
    exploitability = Lines(
        title="Exploitability",
        note=f"{_MEANINGS['exploitability'].meaning}.",
        y={"exploitability": "exploitability"},
        y_label="exploitability (payoff units)",
        log_y=bool((series["exploitability"] > 0).all()),
        **axes,
    )
    values = Lines(title="Values", y={f"value.{name}": name for name in names}, y_label="value (payoff units)", **axes)
    return result.with_panels(exploitability, values, series=series)
