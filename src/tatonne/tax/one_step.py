"""The one-step economy: the planner sets rates, then each worker picks its hours. Theory gives the answer."""

from collections.abc import Sequence
from functools import cached_property, partial
from threading import Event
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.numbers import FRACTION, spoken
from tatonne.core.panels import Bars, Lines, Metric, Panel
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import Tick, progress, ticker
from tatonne.core.result import Result
from tatonne.core.spec import Positive
from tatonne.learners import evolution
from tatonne.tax.hours import best_hours
from tatonne.tax.saez import saez_rates
from tatonne.tax.schedules import US_FLOORS, Brackets, bracket_labels, us_rates
from tatonne.tax.welfare import weighted_utility

_MOST_WORKERS = 10_000
_SAEZ_ROUNDS, _SAEZ_PACE = 300, 0.05  # each round moves the rates this share of the way to the formula's
_POPULATION = 64
_FIRST_RATE, _FIRST_SPREAD = 0.5, 0.25  # of the search, which so covers every rate
_PLANNERS = {
    "free_market": ("with no tax", "with no tax"),
    "us_federal": ("at US rates", "under US federal rates"),
    "saez": ("at Saez's rates", "at the fixed point of Saez's formula, with the true elasticity"),
    "learned": ("at the learned rates", "under the best schedule that evolution strategies found"),
}
_MEANINGS = {
    f"welfare_{name}": Metric(
        label=f"welfare {label}", meaning=f"Utility weighted by 1 / income, {words}.", better="higher"
    )
    for name, (label, words) in _PLANNERS.items()
}


class Response(NamedTuple):
    """What workers do under a schedule: arrays by worker, after an axis of schedules if there are several."""

    hours: np.ndarray
    income: np.ndarray
    net_transfer: np.ndarray
    utility: np.ndarray


class OneStepEconomy(Experiment):
    """An economy in which the planner sets rates, and then each worker picks from 0 to 100 hours, once.

    Utility is income - tax + transfer - labour_cost × hours^labour_exponent.

    Example:
        >>> from tatonne import tax
        >>> economy = tax.OneStepEconomy(wages=(10, 40), brackets=(0, 100))
        >>> economy.respond([0.3, 0.3]).hours.tolist()
        [28.0, 48.0]
    """

    workers: Annotated[int, Field(ge=2, le=_MOST_WORKERS)] = 100
    """How many workers there are."""
    log_wage_mean: Annotated[float, Field(ge=-20, le=20)] = 2.5
    """The mean of the logarithm of the hourly wage."""
    log_wage_spread: Annotated[float, Field(ge=0, le=5)] = 0.6
    """The standard deviation of that logarithm."""
    wages: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=_MOST_WORKERS)] | None = None
    """Each worker's own wage, in place of the quantiles of a log-normal."""
    labour_cost: Positive = 0.0005
    """Utility lost to the first hour."""
    labour_exponent: Annotated[float, Field(gt=1, le=20)] = 3.5
    """The elasticity of income is 1 / (this - 1)."""
    brackets: Annotated[Brackets, Field(min_length=2)] = US_FLOORS
    """Each bracket's lowest income, rising from 0."""
    generations: Annotated[int, Field(ge=1, le=10_000)] = 60
    """The length of the search for the best schedule."""

    @property
    def elasticity(self) -> float:
        """The elasticity of income to 1 minus the marginal rate."""
        return 1 / (self.labour_exponent - 1)

    @cached_property
    def _wages(self) -> np.ndarray:
        if self.wages:
            return np.sort(self.wages)
        quantiles = ndtri((np.arange(self.workers) + 0.5) / self.workers)
        return np.exp(self.log_wage_mean + self.log_wage_spread * quantiles)

    def respond(self, rates: ArrayLike) -> Response:
        """Find each worker's best response. A worker ignores its own share of the transfer.

        Args:
            rates: A marginal rate for each bracket, or several rows of them.

        Returns:
            Each worker's hours, income, net transfer and utility, from the lowest wage.
        """
        schedules = np.array(rates, float, order="C", ndmin=2)
        if schedules.shape[1:] != (len(self.brackets),) or not np.isfinite(schedules).all():
            raise InputError(f"give a rate for each of the {len(self.brackets)} brackets.")
        hours, taxes, toil = best_hours(self._wages, self.brackets, schedules, self.labour_cost, self.labour_exponent)
        income = self._wages * hours
        net_transfer = taxes.mean(axis=1, keepdims=True) - taxes
        response = Response(hours.astype(float), income, net_transfer, income - toil + net_transfer)
        return response if np.ndim(rates) == 2 else Response._make(rows[0] for rows in response)

    def welfare(self, rates: ArrayLike) -> np.ndarray:
        """Score a schedule by mean utility, weighted by 1 / income.

        Args:
            rates: A marginal rate for each bracket, or several rows of them.

        Returns:
            One number, or one for each row.
        """
        response = self.respond(rates)
        return weighted_utility(response.utility, response.income)

    def saez(self) -> np.ndarray:
        """The rates at which Saez's formula, given the incomes that they bring about, returns those same rates."""
        rates = np.zeros(len(self.brackets))
        for _ in range(_SAEZ_ROUNDS):
            rates += _SAEZ_PACE * (saez_rates(self.respond(rates).income, self.elasticity, self.brackets) - rates)
        return rates

    def learn(self, seed: int = 0, after_generation: Tick = lambda: None) -> np.ndarray:
        """Search for the schedule of most welfare, by CMA-ES.

        Args:
            seed: For the search's draws.
            after_generation: Called after each generation, to show progress.

        Returns:
            A marginal rate for each bracket.
        """

        def losses(candidates: np.ndarray) -> np.ndarray:
            allowed = candidates.clip(0, 1)
            # Beyond a bound welfare is flat, so a penalty leads the search back.
            found = ((candidates - allowed) ** 2).sum(axis=1) - self.welfare(allowed)
            after_generation()
            return found

        start = np.full(len(self.brackets), _FIRST_RATE)
        best, _ = evolution.minimise(
            losses, start, _FIRST_SPREAD, generations=self.generations, population=_POPULATION, seed=seed
        )
        return best.clip(0, 1)

    def metric_names(self, plan: Plan) -> Sequence[str]:
        if plan.agents:
            raise InputError("agents: the one-step economy has its own planners. Remove the [[agents]] blocks.")
        return list(_MEANINGS)

    def run(self, plan: Plan) -> Result:
        seeds = range(plan.seed, plan.seed + plan.seeds)
        with progress("learning rates", plan.seeds * self.generations) as advance:

            def learn(seed: int, stop: Event) -> np.ndarray:
                return self.learn(seed, ticker(advance))

            saez = self.saez()
            learned = on_threads(learn, seeds)

        baselines = {"free_market": np.zeros(len(self.brackets)), "us_federal": us_rates(self.brackets), "saez": saez}
        metrics, scores, schedules, skills = [], [], [], []
        for seed, own in zip(seeds, learned, strict=True):
            planners = baselines | {"learned": own}
            welfare = {name: float(self.welfare(rates)) for name, rates in planners.items()}
            metrics.append({"seed": seed} | {f"welfare_{name}": welfare[name] for name in planners})
            for name, rates in planners.items():
                keys = {"seed": seed, "planner": name.replace("_", " ")}
                schedule = {"bracket": bracket_labels(self.brackets), "rate": rates, "welfare": welfare[name]}
                scores.append(keys | {"welfare": welfare[name]})
                schedules.append(pl.DataFrame(keys | schedule))
                skills.append(pl.DataFrame(keys | {"wage": self._wages, **self.respond(rates)._asdict()}))
        tables = {
            "metrics": pl.DataFrame(metrics),
            "schedules": pl.concat(schedules),
            "skills": pl.concat(skills),
            "scores": pl.DataFrame(scores),
        }
        result = Result(tables, panels=_panels(), meanings=_MEANINGS)
        return result.answered(_answer(result))


def _answer(result: Result) -> str:
    learned, saez = result.metrics["welfare_learned"].value, result.metrics["welfare_saez"].value
    against = "the same as"
    if gap := round(abs(learned - saez) / (abs(saez) or 1), 3):
        against = f"{spoken(gap, FRACTION)} {'more' if learned > saez else 'less'} than"
    return (
        f"The learned schedule gives a welfare of {result.quote('welfare_learned')}, which is {against} the "
        f"{result.quote('welfare_saez')} of Saez's formula. US federal rates give "
        f"{result.quote('welfare_us_federal')}, and no tax gives {result.quote('welfare_free_market')}. "
        "Welfare is mean utility, with more weight on the poor."
    )


def _panels() -> tuple[Panel, ...]:
    by_wage = partial(Lines, table="skills", x="wage", by="planner", x_label="wage (coin an hour)")
    return (
        Bars(
            title="Welfare",
            table="scores",
            x="planner",
            y="welfare",
            x_label="planner",
            y_label="welfare (weighted utility)",
        ),
        Bars(
            title="Schedules",
            note="A bracket that few workers end in does not have one best rate. Compare welfare, not rates.",
            table="schedules",
            x="bracket",
            y="rate",
            by="planner",
            x_label="income (coin)",
            y_label="marginal rate",
            percent=True,
        ),
        by_wage(title="Hours worked", y={"hours": "hours"}, y_label="hours"),
        by_wage(title="Transfers less tax", y={"net_transfer": "transfer"}, y_label="coin"),
    )
