"""The treasury as a Stackelberg leader, as an experiment with its report. `leader.py` finds the plan."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import jax
import numpy as np
import polars as pl
from pydantic import Field

from tatonne.control.mpc import Trajectory
from tatonne.core.errors import InputError
from tatonne.core.panels import Lines, Metric, Panel, Table
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.treasury import answers
from tatonne.treasury.leader import MOST_STEPS, PRICE, leaders_plans
from tatonne.treasury.measures import Wording
from tatonne.treasury.world import Treasury

_HEADERS = {
    "buy_back": "buy-back",
    "payout": "paid out",
    "premium": "premium offered",
    "sold": "bought back",
    "next_price": "price after",
    "naive": "price with obliging holders",
}


def _meanings(wording: Wording) -> dict[str, Metric]:
    return {
        "cost": Metric(
            label="cost with strategic holders",
            meaning="Weighted squares of the price's misses and of effort, when holders sell only if it pays them.",
            better="lower",
        ),
        "cost_naive": Metric(
            label="cost with obliging holders",
            meaning="The same if holders sold whatever was asked for, at the market price.",
        ),
        "premium_paid": Metric(
            label="premiums paid", meaning="Paid to holders above the market price.", unit=wording.dollars
        ),
        "payout": Metric(label="first payout", meaning="Paid to providers at the first step.", unit=wording.tokens),
        "premium": Metric(label="first premium", meaning="Offered at the first step.", unit="dollars a token"),
        "sold": Metric(label="first sale", meaning="Sold by holders at the first step.", unit=wording.tokens),
        "next_price": Metric(label="next price", meaning="The price after the first step.", unit="dollars"),
    }


class TreasuryGame(Experiment):
    """The treasury offers a premium, and holders sell only when that pays them better than waiting.

    The horizon is the scenario's `steps`. Up to 8, every pattern of selling and holding is tried.
    """

    treasury: Treasury = Treasury()
    """The leader. It must have no shocks."""
    discount: Annotated[float, Field(gt=0, le=1)] = 0.99
    """The holders', a step."""

    def metric_names(self, plan: Plan) -> Sequence[str]:
        if plan.agents or self.treasury.shocks:
            raise InputError("the game is solved on the forecast. Remove the agents and the shocks.")
        if plan.steps > MOST_STEPS:
            raise InputError(f"steps = {plan.steps}: the game looks at most {MOST_STEPS} steps ahead.")
        return list(_meanings(self.treasury.report_wording))

    def solve(self, steps: int) -> tuple[Trajectory, Trajectory]:
        """Find the treasury's best plan.

        Args:
            steps: How many to plan.

        Returns:
            The plan against strategic holders, and the plan that it would make if holders sold whatever it asked for.

        Raises:
            InputError: If no plan keeps the holders from selling more than the treasury can buy.
        """
        return leaders_plans(self.treasury, self.discount, steps)

    def run(self, plan: Plan) -> Result:
        found, naive = self.solve(plan.steps)
        with jax.enable_x64(True):
            prices = np.append(self.treasury.opening().price, found.states[:, PRICE])
            targets = np.asarray(self.treasury.target.at(np.arange(1, plan.steps + 1)))
            units = np.array(self.treasury.units.of_controls)
            buy_back, payout, premium = ((found.controls / units).round(7) * units).T  # clears the solver's dust
            sold = np.asarray(self.treasury.bought(buy_back, prices[:-1] + premium))
        moves = {"buy_back": buy_back, "payout": payout, "premium": premium, "sold": sold, "next_price": prices[1:]}
        table = pl.DataFrame(
            {"step": np.arange(plan.steps), **moves, "target": targets, "naive": naive.states[:, PRICE]}
        )
        paid = (buy_back * premium / (prices[:-1] + premium)).sum()
        totals = {"cost": found.cost, "cost_naive": naive.cost, "premium_paid": paid} | table.row(0, named=True)
        wording, money_unit = self.treasury.report_wording, self.treasury.units.dollars
        meanings = _meanings(wording)
        return Result(
            {
                "metrics": pl.DataFrame([{name: totals[name] for name in meanings}]),
                "plan": table,
                "shown_plan": table.rename(_HEADERS),
            },
            panels=_panels(wording),
            meanings=meanings,
            answer=answers.of_game(totals, int((sold > 0).sum()), wording, plan.steps, money_unit),
        )


def _panels(wording: Wording) -> tuple[Panel, ...]:
    by_step = partial(Lines, table="plan", x="step", x_label=wording.step)
    prices = {"next_price": "with strategic holders", "naive": "with obliging holders", "target": "target"}
    units = {"buy-back": wording.dollars, "paid out": wording.tokens, "bought back": wording.tokens}
    return (
        by_step(title="Price after each step", y=prices, y_label="price (dollars)"),
        by_step(title="Premium", y={"premium": "premium"}, y_label="dollars a token"),
        by_step(title="Tokens", y={"sold": "bought back", "payout": "paid out"}, y_label=wording.tokens),
        Table(
            title="The leader's plan",
            note="Prices and premiums are in dollars a token.",
            table="shown_plan",
            units=units,
            wide=True,
        ),
    )
