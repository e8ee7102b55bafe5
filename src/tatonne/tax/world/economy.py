"""The settings of an economy."""

from functools import cache
from types import EllipsisType
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import bdtr

from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, NonNegative, Spec
from tatonne.tax import welfare
from tatonne.tax.schedules import US_FLOORS, Brackets
from tatonne.tax.world.maps import Map, Quadrant

Aversion = Annotated[float, Field(ge=0, lt=1)]
Ranks = np.ndarray | EllipsisType
"""Skill ranks, counted from 0; or `...` for every rank in order."""
_TRAITS = ("payments", "risk_aversion", "labour_cost", "gathering_bonus")
# The AI Economist's sampled estimates of what `house_payments` integrates.
_PUBLISHED_PAYMENTS = (11.3316, 13.2671, 16.4724, 22.2496)


@cache
def house_payments(workers: int) -> tuple[float, ...]:
    """The expected order statistics of 10 min(3, 1 + 2X), where X is Lomax(4)."""
    draws = (np.arange(1000) + 0.5) / 1000
    is_above = bdtr(np.arange(workers)[:, None], workers, 1 - (1 + draws) ** -4.0)
    return tuple(10 + 20 * is_above.mean(axis=1))


class Economy(Spec):
    """The settings of Gather-Trade-Build. The defaults are the AI Economist's four-worker Open-Quadrant.

    Example:
        >>> from tatonne import tax
        >>> tax.Economy(workers=3, payments=(30, 10, 20)).payments_by_rank.tolist()
        [10.0, 20.0, 30.0]
    """

    workers: Annotated[int, Field(ge=2, le=2000)] = 4
    """How many workers there are."""
    map: Map = Quadrant()
    """Where the sources and the water lie."""
    payments: tuple[Annotated[float, Field(ge=0, le=1e6)], ...] | None = None
    """What a house pays each worker. By default, from 10 to 30 with a Pareto tail."""
    regrowth: Annotated[float, Field(gt=0, le=1)] = 0.01
    """The chance a step that an empty source refills."""
    period: Annotated[int, Field(ge=1, le=100_000)] = 100
    """Steps from one tax day to the next."""
    brackets: Brackets = US_FLOORS
    """Each bracket's lowest income in a period, rising from 0."""
    risk_aversion: Aversion | tuple[Aversion, ...] = 0.23
    """η in the utility of coin. This and the next two take one number, or one for each worker, in the order of
    `payments` or else from the least skilled."""
    labour_cost: NonNegative | tuple[NonNegative, ...] = 0.21
    """Utility for each unit of labour."""
    gathering_bonus: Fraction | tuple[Fraction, ...] | None = None
    """The chance of gathering a second unit. By default it is drawn for each worker in each episode."""
    objective: Literal["equality-times-productivity", "weighted-utility"] = "equality-times-productivity"
    """The planner's measure of welfare."""

    @model_validator(mode="after")
    def _fits_the_workers(self) -> Self:
        for name in _TRAITS:
            if isinstance(given := getattr(self, name), tuple) and len(given) != self.workers:
                raise InputError(f"there are {len(given)} {name} for {self.workers} workers. Give one each")
        self.map.require_room(self.workers)
        return self

    @property
    def payments_by_rank(self) -> np.ndarray:
        """The coin that a house pays each worker, from the least skilled."""
        if self.payments:
            return np.sort(self.payments)
        return np.sort(
            _PUBLISHED_PAYMENTS if self.workers == len(_PUBLISHED_PAYMENTS) else house_payments(self.workers)
        )

    def trait(self, name: str, ranks: Ranks = ...) -> float | np.ndarray:
        """Look up a trait that may differ between workers.

        Args:
            name: "risk_aversion", "labour_cost" or "gathering_bonus".
            ranks: The workers' skill ranks, from 0. By default, all in order.

        Returns:
            One number if they all share it, and otherwise an array shaped like `ranks`.
        """
        if not isinstance(given := getattr(self, name), tuple):
            return given
        order = np.argsort(self.payments, kind="stable") if self.payments else np.arange(self.workers)
        return np.array(given)[order][ranks]

    @property
    def tastes(self) -> np.ndarray:
        """By rank, a column for each trait of utility in which workers differ, scaled to the range 0 to 1."""
        columns = [np.asarray(self.trait(name)) for name in ("risk_aversion", "labour_cost")]
        scaled = [(column - column.min()) / np.ptp(column) for column in columns if np.ptp(column)]
        return np.reshape(scaled, (-1, self.workers)).T

    def utility(self, coin: np.ndarray, labour: np.ndarray, ranks: Ranks = ...) -> np.ndarray:
        """Work out workers' utility: (coin^(1-η) - 1) / (1-η) - labour_cost × labour.

        Args:
            coin: Each worker's wealth.
            labour: The labour that each has done.
            ranks: The workers' skill ranks, from 0. By default the last axis runs from the least skilled.

        Returns:
            Each worker's utility.
        """
        return welfare.isoelastic(coin, self.trait("risk_aversion", ranks)) - self.trait("labour_cost", ranks) * labour

    def welfare(self, coin: np.ndarray, labour: np.ndarray, ranks: Ranks = ...) -> np.ndarray:
        """Work out the planner's `objective`.

        Args:
            coin: Each worker's wealth, with workers on the last axis.
            labour: The labour that each has done.
            ranks: The workers' skill ranks, from 0. By default the last axis runs from the least skilled.

        Returns:
            The welfare, without that axis.
        """
        if self.objective == "weighted-utility":
            return welfare.weighted_utility(self.utility(coin, labour, ranks), coin)
        return welfare.equality_times_productivity(coin)
