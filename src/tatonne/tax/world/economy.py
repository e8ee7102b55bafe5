"""The settings of an economy."""

from functools import cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import bdtr

from tatonne.core.errors import InputError
from tatonne.core.spec import NonNegative, Spec
from tatonne.tax import welfare
from tatonne.tax.schedules import US_FLOORS, Brackets
from tatonne.tax.world.maps import Map, Quadrant

# The AI Economist's sampled estimates of what `house_payments` integrates.
_PUBLISHED_PAYMENTS = (11.3316, 13.2671, 16.4724, 22.2496)


@cache
def house_payments(workers: int) -> tuple[float, ...]:
    """The expected order statistics of 10 min(3, 1 + 2X), where X is Lomax(4)."""
    draws = (np.arange(1000) + 0.5) / 1000
    is_above = bdtr(np.arange(workers)[:, None], workers, 1 - (1 + draws) ** -4.0)
    return tuple(10 + 20 * is_above.mean(axis=1))


class Economy(Spec):
    """Gather-Trade-Build. The defaults are the AI Economist's four-worker Open-Quadrant."""

    workers: Annotated[int, Field(ge=2, le=2000)] = 4
    map: Map = Quadrant()
    payments: tuple[Annotated[float, Field(ge=0, le=1e6)], ...] | None = None
    """What a house pays each worker. By default, from 10 to 30 with a Pareto tail."""
    regrowth: Annotated[float, Field(gt=0, le=1)] = 0.01
    """The chance a step that an empty source refills."""
    period: Annotated[int, Field(ge=1, le=100_000)] = 100
    """Steps from one tax day to the next."""
    brackets: Brackets = US_FLOORS
    risk_aversion: Annotated[float, Field(ge=0, lt=1)] = 0.23
    labour_cost: NonNegative = 0.21
    objective: Literal["equality-times-productivity", "weighted-utility"] = "equality-times-productivity"

    @model_validator(mode="after")
    def _fits_the_workers(self) -> Self:
        if self.payments is not None and len(self.payments) != self.workers:
            raise InputError(f"there are {len(self.payments)} payments for {self.workers} workers. Give one each")
        self.map.require_room(self.workers)
        return self

    @property
    def payments_by_rank(self) -> np.ndarray:
        """The least skilled first."""
        return np.sort(self.payments or (_PUBLISHED_PAYMENTS if self.workers == 4 else house_payments(self.workers)))

    def utility(self, coin: np.ndarray, labour: np.ndarray) -> np.ndarray:
        return welfare.isoelastic(coin, self.risk_aversion) - self.labour_cost * labour

    def welfare(self, coin: np.ndarray, labour: np.ndarray) -> np.ndarray:
        """The planner's objective."""
        if self.objective == "weighted-utility":
            return welfare.weighted_utility(self.utility(coin, labour), coin)
        return welfare.equality_times_productivity(coin)
