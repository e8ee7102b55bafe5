"""The smallest reserves that keep the odds of running out below a limit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import bdtr, betaincinv

from tatonne.core.contracts import Agent
from tatonne.core.errors import InputError, located
from tatonne.core.numbers import FRACTION, spoken
from tatonne.core.panels import Lines, Metric, Table
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.statistics import CONFIDENCE
from tatonne.engine.groups import is_compiled
from tatonne.treasury import answers
from tatonne.treasury.fitting import named_controllers, ready_plans
from tatonne.treasury.measures import Wording, by_controller, stacked
from tatonne.treasury.rollouts import monte_carlo
from tatonne.treasury.world import Treasury

_GROWTH, _LEAST_GROWTH, _MOST_TRIES = 1.02, 1e-3, 60
"""Reserves that fail on fresh paths grow by this factor, and by this share of a step's limit in case they are 0."""
_SPARE = 1e-4
"""A reserve that is drawn to exactly 0 has run out, so each keeps this share of a step's limit more."""
_FRONTIER_POINTS, _FEWEST_FAILURES, _HIGHEST_ODDS = 20, 10, 0.5
"""The chart of worth against odds runs from the odds that so many paths can show."""
_MOST_SPLITS = 200
_HEADERS = {
    "dollars": "dollar reserve",
    "tokens": "token reserve",
    "worth": "worth of both",
    "odds": "odds of running out",
    "odds_high": "at most, with 95% confidence",
}
_METRICS = tuple(_HEADERS)


def _meanings(wording: Wording, steps: int) -> dict[str, Metric]:
    needed, odds = partial(Metric, better="lower"), f"odds of running out within {wording.span(steps)}"
    return {
        "dollars": needed(label="dollar reserve needed", meaning="At the start.", unit=wording.dollars),
        "tokens": needed(label="token reserve needed", meaning="At the start.", unit=wording.tokens),
        "worth": needed(label="worth of both reserves", meaning="At the opening price.", unit=wording.dollars),
        "odds": Metric(label=odds, meaning="Fresh paths on which those reserves ran out.", unit="fraction"),
        "odds_high": Metric(label=f"highest {odds}", meaning="The upper 95% bound on those odds.", unit="fraction"),
    }


class TreasurySizing(Experiment):
    """Sizes the reserves for each controller, from the scenario's `seeds` paths. The treasury's own are ignored."""

    agent_family: ClassVar[str] = "controller"

    treasury: Treasury = Treasury()
    """The one to size."""
    odds: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The highest acceptable odds that a reserve runs out within the scenario's steps."""

    def metric_names(self, plan: Plan) -> Sequence[str]:
        groups = named_controllers(plan)
        if self.treasury.shocks and self._allowed(plan.seeds) < 0:
            fewest = int(np.ceil(np.log(1 - CONFIDENCE) / np.log1p(-self.odds)))
            raise InputError(f"seeds = {plan.seeds} cannot show odds below {self.odds:g}. Use {fewest:,} or far more.")
        if not all(is_compiled(group.agent) for group in groups):
            raise InputError("agents: sizing needs controllers that JAX can compile.")
        return [f"{metric}_{group.name}" for metric in _METRICS for group in groups]

    def _allowed(self, paths: int) -> int:
        """The most paths that may run out, for the odds to be below the limit with 95% confidence."""
        return int((bdtr(np.arange(paths), paths, self.odds) <= 1 - CONFIDENCE).sum()) - 1

    def run(self, plan: Plan) -> Result:
        world, limits = self.treasury, self.treasury.bounds
        ample = world.replace(dollars=limits.buy_back * (plan.steps + 1), tokens=limits.payout * (plan.steps + 1))
        rows, frontiers = [], {}
        for name, own in ready_plans(ample, replace(plan, seeds=1), plan.seed).items():
            with located(name):
                sized, frontiers[name] = self._size(ample, own.agents[0].agent, plan)
            rows.append({"controller": name, **sized})
        metrics = pl.DataFrame([{f"{metric}_{row['controller']}": row[metric] for metric in _METRICS for row in rows}])
        wording, sizes = world.report_wording, pl.DataFrame(rows)
        meanings, span = _meanings(wording, plan.steps), wording.span(plan.steps)
        units = {header: meanings[name].unit for name, header in _HEADERS.items()}
        panels = (
            Table(
                title=f"Reserves for odds below {spoken(self.odds, FRACTION)} within {span}",
                note="Worth is both reserves at the opening price. The odds are measured on fresh paths.",
                table="reserves",
                units=units,
                wide=True,
            ),
            Lines(
                title="The price of safety",
                table="frontier",
                x="odds",
                y={"worth": "worth"},
                by="controller",
                x_label=f"odds of running out within {span}",
                y_label=f"worth of the reserves ({wording.dollars})",
                log_x=True,
                percent_x=True,
            ),
        )
        return Result(
            {"metrics": metrics, "sizes": sizes, "reserves": sizes.rename(_HEADERS), "frontier": stacked(frontiers)},
            panels=panels,
            meanings=by_controller(meanings, frontiers),
            answer=answers.of_sizing(sizes, wording, plan.steps, self.odds if world.shocks else None),
        )

    def _size(self, ample: Treasury, agent: Agent, plan: Plan) -> tuple[dict[str, float], pl.DataFrame]:
        """Cover the draw-downs seen with ample reserves; then grow the answer until fresh paths bear it out."""
        paths, allowed = (plan.seeds, self._allowed(plan.seeds)) if ample.shocks else (1, 0)
        price = float(ample.opening().price)
        limits = np.array([ample.bounds.buy_back, ample.bounds.payout])
        drawn = monte_carlo(ample, agent, plan.steps, paths, plan.seed)
        needs = drawn.select("dollars_drawn", "tokens_drawn").to_numpy()
        odds = np.geomspace(min(_FEWEST_FAILURES / paths, _HIGHEST_ODDS), _HIGHEST_ODDS, _FRONTIER_POINTS)
        failures = np.unique((odds * paths).astype(int))
        worths = [cheapest_cover(needs, price, count) @ [1, price] for count in failures]
        frontier = pl.DataFrame({"odds": failures / paths, "worth": worths})

        reserves = cheapest_cover(needs, price, allowed) + _SPARE * limits
        for _ in range(_MOST_TRIES):
            trial = ample.replace(dollars=reserves[0], tokens=reserves[1])
            fresh = monte_carlo(trial, agent, plan.steps, paths, plan.seed + paths)
            failed = int(fresh["exhausted"].sum())
            if failed <= allowed:
                high = betaincinv(failed + 1, paths - failed, CONFIDENCE) if ample.shocks else 0
                found = (*reserves, reserves @ [1, price], failed / paths, high)
                return dict(zip(_METRICS, map(float, found), strict=True)), frontier
            reserves = reserves * _GROWTH + _LEAST_GROWTH * limits
        raise InputError("it runs down whatever reserves it is given, so no size is safe. Choose another controller.")


def cheapest_cover(needs: np.ndarray, price: float, failures: int) -> np.ndarray:
    """The (dollars, tokens) of least worth that cover all rows of `needs` but `failures`."""
    ordered = needs[np.argsort(-needs[:, 0])]
    # Give up on the k paths that need most dollars, and on the rest of the allowance for tokens.
    splits = np.unique(np.linspace(0, failures, _MOST_SPLITS).astype(int))

    def cover(given_up: int) -> tuple[float, float]:
        dollars, tokens = ordered[given_up:].T
        left = failures - given_up
        return dollars[0], -np.partition(-tokens, left)[left]

    covers = np.array(list(map(cover, splits)))
    return covers[(covers @ [1, price]).argmin()]
