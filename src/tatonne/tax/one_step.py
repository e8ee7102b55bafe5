"""The one-step economy: the planner sets rates, then each worker picks its hours. Theory gives the answer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.errors import InputError
from tatonne.core.panels import Bars, Lines, Metric
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import Positive
from tatonne.learners import evolution
from tatonne.tax.saez import saez_rates
from tatonne.tax.schedules import US_FLOORS, Brackets, bracket_labels, tax_on, us_rates
from tatonne.tax.welfare import weighted_utility

_HOURS = np.arange(101.0)
_MOST_WORKERS = 10_000
_MEANINGS = {
    f"welfare_{name}": Metric(meaning=f"Utility weighted by 1 / income, {words}.")
    for name, words in {
        "free_market": "with no tax",
        "us_federal": "under US federal rates",
        "saez": "at the fixed point of Saez's formula, with the true elasticity",
        "learned": "under the best schedule that evolution strategies found",
    }.items()
}


class Response(NamedTuple):
    """By worker."""

    hours: np.ndarray
    income: np.ndarray
    net_transfer: np.ndarray
    utility: np.ndarray


class OneStepEconomy(Experiment):
    """Utility is income - tax + transfer - labour_cost × hours^labour_exponent, for 0 to 100 hours."""

    workers: Annotated[int, Field(ge=2, le=_MOST_WORKERS)] = 100
    log_wage_mean: Annotated[float, Field(ge=-20, le=20)] = 2.5
    log_wage_spread: Annotated[float, Field(ge=0, le=5)] = 0.6
    wages: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=_MOST_WORKERS)] | None = None
    """Each worker's own, in place of the quantiles of a log-normal."""
    labour_cost: Positive = 0.0005
    labour_exponent: Annotated[float, Field(gt=1, le=20)] = 3.5
    brackets: Annotated[Brackets, Field(min_length=2)] = US_FLOORS
    generations: Annotated[int, Field(ge=1, le=10_000)] = 60

    @property
    def elasticity(self) -> float:
        return 1 / (self.labour_exponent - 1)

    @cached_property
    def _options(self) -> tuple[np.ndarray, np.ndarray]:
        """By worker and hours: income, and income less the cost of labour."""
        quantiles = ndtri((np.arange(self.workers) + 0.5) / self.workers)
        wages = np.sort(self.wages) if self.wages else np.exp(self.log_wage_mean + self.log_wage_spread * quantiles)
        incomes = np.outer(wages, _HOURS)
        return incomes, incomes - self.labour_cost * _HOURS**self.labour_exponent

    def respond(self, rates: np.ndarray) -> Response:
        """Best responses, by enumeration. A worker ignores its own share of the transfer."""
        incomes, surplus = self._options
        taxes = tax_on(incomes, self.brackets, rates)
        chosen = np.arange(len(incomes)), (surplus - taxes).argmax(axis=1)
        net_transfer = taxes[chosen].mean() - taxes[chosen]
        return Response(_HOURS[chosen[1]], incomes[chosen], net_transfer, surplus[chosen] + net_transfer)

    def welfare(self, rates: np.ndarray) -> float:
        response = self.respond(rates)
        return float(weighted_utility(response.utility, response.income))

    def saez(self) -> np.ndarray:
        """The damped fixed point: rates move incomes, which move the formula's rates."""
        rates = np.zeros(len(self.brackets))
        for _ in range(300):
            rates += 0.05 * (saez_rates(self.respond(rates).income, self.elasticity, self.brackets) - rates)
        return rates

    def learn(self, seed: int = 0) -> np.ndarray:
        def losses(candidates: np.ndarray) -> list[float]:
            # Beyond a bound welfare is flat, so a penalty leads the search back.
            return [((rates - rates.clip(0, 1)) ** 2).sum() - self.welfare(rates.clip(0, 1)) for rates in candidates]

        start = np.full(len(self.brackets), 0.5)
        return evolution.minimise(losses, start, 0.25, generations=self.generations, population=64, seed=seed)[0].clip(
            0, 1
        )

    def metric_names(self, plan: Plan) -> Sequence[str]:
        if plan.agents:
            raise InputError("agents: the one-step economy has its own planners. Remove the [[agents]] blocks.")
        return list(_MEANINGS)

    def run(self, plan: Plan) -> Result:
        baselines = {"free_market": np.zeros(len(self.brackets)), "us_federal": us_rates(self.brackets)}
        baselines["saez"] = self.saez()
        scores, schedules, skills = [], [], []
        for seed in range(plan.seed, plan.seed + plan.seeds):
            planners = baselines | {"learned": self.learn(seed)}
            scores.append({"seed": seed} | {f"welfare_{name}": self.welfare(rates) for name, rates in planners.items()})
            for name, rates in planners.items():
                keys = {"seed": seed, "planner": name.replace("_", " ")}
                schedule = {"bracket": bracket_labels(self.brackets), "rate": rates, "welfare": self.welfare(rates)}
                schedules.append(pl.DataFrame(keys | schedule))
                skills.append(pl.DataFrame(keys | {"wage": self._options[0][:, 1], **self.respond(rates)._asdict()}))
        tables = {"metrics": pl.DataFrame(scores), "schedules": pl.concat(schedules), "skills": pl.concat(skills)}
        tables["scores"] = tables["schedules"].unique(["seed", "planner"], maintain_order=True).drop("bracket", "rate")
        by_wage: dict[str, Any] = {"table": "skills", "x": "wage", "by": "planner", "x_label": "wage (coin an hour)"}
        rates_by: dict[str, Any] = {
            "x": "bracket",
            "y": "rate",
            "by": "planner",
            "x_label": "income (coin)",
            "percent": True,
        }
        note = "A bracket that few workers end in does not have one best rate. Compare welfare, not rates."
        return Result(tables, meanings=_MEANINGS).with_panels(
            Bars(
                title="Welfare",
                table="scores",
                x="planner",
                y="welfare",
                x_label="planner",
                y_label="welfare (weighted utility)",
            ),
            Bars(title="Schedules", table="schedules", y_label="marginal rate", note=note, **rates_by),
            Lines(title="Hours worked", y={"hours": "hours"}, y_label="hours", **by_wage),
            Lines(title="Transfers less tax", y={"net_transfer": "transfer"}, y_label="coin", **by_wage),
        )
