"""Tax brackets and rates, as users give them."""

from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from tatonne.core.errors import InputError
from tatonne.tax.world.state import MOST_BRACKETS
from tatonne.tax.world.taxes import fill_owed

US_FLOORS = (0.0, 9.7, 39.475, 84.2, 160.725, 204.1, 510.3)
US_RATES = (0.10, 0.12, 0.22, 0.24, 0.32, 0.35, 0.37)


def _rising_from_zero(floors: tuple[float, ...]) -> tuple[float, ...]:
    if not floors or floors[0] != 0:
        raise InputError("the first bracket must start at 0. List each bracket's floor, as in [0, 10, 40]")
    for lower, upper in pairwise(floors):
        if upper <= lower:
            raise InputError(f"bracket floors must rise, but {upper:g} follows {lower:g}")
    return floors


Brackets = Annotated[tuple[float, ...], Field(max_length=MOST_BRACKETS), AfterValidator(_rising_from_zero)]


def tax_on(incomes: np.ndarray, floors: tuple[float, ...], rates: np.ndarray) -> np.ndarray:
    """The tax on incomes of any shape, under one schedule of marginal rates."""
    taxes = np.empty(np.shape(incomes))
    fill_owed(np.asarray(incomes, float).ravel(), np.array(floors, float), np.array(rates, float), taxes.ravel())
    return taxes


def us_rates(floors: tuple[float, ...]) -> np.ndarray:
    """The US federal rate at each floor, with a coin for a thousand dollars."""
    return np.array(US_RATES)[np.searchsorted(US_FLOORS, floors, side="right") - 1]


def bracket_labels(floors: tuple[float, ...]) -> list[str]:
    """Each bracket's range of incomes, as in "0–9.7" and "510.3+"."""
    return [*(f"{lower:.4g}–{upper:.4g}" for lower, upper in pairwise(floors)), f"{floors[-1]:.4g}+"]
